/* Many plays in one process, which is put back as it was instead of being forked anew.
 *
 * Forking costs a page fault for each page that the server touches, in every play. Copying its
 * writable memory back is many times cheaper. Snapshot 0 is taken just before main; the others
 * where a launch was first idle. A process that did something which cannot be undone exits, and
 * its parent, which never gets as far as main, forks another. */
#include "runtime.h"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <ucontext.h>

/* The heap and the stack are grown in advance, so that the mappings stay as they are. */
#define HEAP_ROOM (24 << 20)
#define STACK_ROOM (1 << 20)
#define SNAPSHOT_ROOM (16 << 20)
#define MOST_REGIONS 512
/* With SNAPSHOTS, this must fit under the descriptor limit. */
#define DESCRIPTORS_EACH 12
#define STANDARD_SIGNALS 32
#define CHUNK 4096

enum { STATM = DESCRIPTOR_FIRST_FREE, STANDARD_STREAMS, FIRST_PARKED = STANDARD_STREAMS + 3 };

/* Memory to put back. With no `copy`, it was all zero. */
typedef struct { char *start; size_t size; char *copy; bool anonymous; } Run;

typedef struct {
    ucontext_t context;
    struct sigaction actions[STANDARD_SIGNALS];
    mode_t mask;
    int descriptors[DESCRIPTORS_EACH], descriptor_count;
    Listener listeners[DESCRIPTORS_EACH];
    int listener_count, run_count;
    Run runs[SNAPSHOT_ROOM / CHUNK + MOST_REGIONS];
    _Alignas(64) char memory[SNAPSHOT_ROOM];
} Snapshot;

/* The one part of the process that is never put back. */
typedef struct {
    ucontext_t context;
    _Alignas(64) char stack[1 << 16];
    bool resumed, saved;
    int saving;
    char *live_stack;
    long pages;
    Range regions[MOST_REGIONS];
    int region_count;
    Snapshot snapshots[SNAPSHOTS + 1];
} Keeper;

bool unrepeatable;
static Keeper *keeper;

/* The player then starts a new process for each play. */
static _Noreturn void decline(void)
{
    board->cannot_reside = true;
    leave(0);
}

static long mapped_pages(void)
{
    char text[128] = "";
    return pread(STATM, text, sizeof text - 1, 0) > 0 ? atol(text) : -1;
}

static int parked(int snapshot, int index)
{
    return FIRST_PARKED + (snapshot - 1) * DESCRIPTORS_EACH + index;
}

static bool is_zero(const char *bytes, size_t size)
{
    return !bytes[0] && !memcmp(bytes, bytes + 1, size - 1);
}

static bool save_memory(Snapshot *snapshot)
{
    /* Beyond the start of the heap's last, free chunk nothing matters. */
    uintptr_t heap_end = (uintptr_t)sbrk(0), heap_top = heap_end - mallinfo2().keepcost + 64;
    size_t used = 0, total = 0;
    snapshot->run_count = 0;
    for (int i = 0; i < keeper->region_count; i++) {
        Range region = keeper->regions[i];
        bool is_heap = within(region, heap_end - 1);
        if (is_heap) region.end = (heap_top + CHUNK - 1) & -CHUNK;
        if (within(region, (uintptr_t)keeper->live_stack))
            region.start = ((uintptr_t)keeper->live_stack - 1024) & -CHUNK;
        if ((total += region.end - region.start) > SNAPSHOT_ROOM) return false;
        Run *run = NULL;
        for (char *chunk = (char *)region.start; chunk < (char *)region.end; chunk += CHUNK) {
            char *copy = is_zero(chunk, CHUNK) ? NULL : snapshot->memory + used;
            if (copy) memcpy(copy, chunk, CHUNK), used += CHUNK;
            if (run && !run->copy == !copy) run->size += CHUNK;
            else *(run = &snapshot->runs[snapshot->run_count++]) = (Run){chunk, CHUNK, copy, is_heap};
        }
    }
    return true;
}

/* Only sockets without a connection and epoll instances can be made as good as new. */
static bool save_descriptors(int number)
{
    Snapshot *snapshot = &keeper->snapshots[number];
    struct pollfd all[SERVER_DESCRIPTORS];
    for (int fd = 0; fd < (int)LENGTH(all); fd++) all[fd] = (struct pollfd){.fd = fd};
    if (REAL(poll)(all, LENGTH(all), 0) < 0 || board->listener_count > DESCRIPTORS_EACH) return false;
    snapshot->descriptor_count = 0;
    for (int index = 0; index < DESCRIPTORS_EACH; index++) syscall(SYS_close, parked(number, index));
    for (int fd = 3; fd < (int)LENGTH(all); fd++) {
        if (all[fd].revents & POLLNVAL) continue;
        int kind = stream(fd)->kind, index = snapshot->descriptor_count++;
        if (kind == UNTRACKED || kind == CONNECTED || kind == TIMER || index == DESCRIPTORS_EACH)
            return false;
        snapshot->descriptors[index] = fd;
        if (kind != EPOLL && dup2(fd, parked(number, index)) < 0) return false;
    }
    snapshot->listener_count = board->listener_count;
    memcpy(snapshot->listeners, board->listeners, board->listener_count * sizeof(Listener));
    return true;
}

static void restore_descriptors(int number)
{
    Snapshot *snapshot = &keeper->snapshots[number];
    struct pollfd waiting[DESCRIPTORS_EACH];
    int listening = 0;
    for (int index = 0; index < snapshot->descriptor_count; index++) {
        int fd = snapshot->descriptors[index];
        int source = stream(fd)->kind == EPOLL ? REAL(epoll_create1)(0) : parked(number, index);
        if (source != fd && dup2(source, fd) < 0) give_up("restoring a descriptor");
        if (source != fd && stream(fd)->kind == EPOLL) syscall(SYS_close, source);
        if (stream(fd)->kind == LISTENING) waiting[listening++] = (struct pollfd){fd, POLLIN, 0};
    }
    /* Clients that the last play never accepted. */
    while (listening && REAL(poll)(waiting, listening, 0) > 0) {
        for (int i = 0; i < listening; i++) {
            if (waiting[i].revents && syscall(SYS_close, syscall(SYS_accept4, waiting[i].fd, 0, 0, 0)))
                give_up("emptying a backlog");
        }
    }
    for (int index = 0; index < snapshot->descriptor_count; index++) {
        Stream *s = stream(snapshot->descriptors[index]);
        if (s->epoll && REAL(epoll_ctl)(s->epoll, EPOLL_CTL_ADD, snapshot->descriptors[index], &s->event))
            give_up("restoring an epoll instance");
    }
    board->listener_count = snapshot->listener_count;
    memcpy(board->listeners, snapshot->listeners, board->listener_count * sizeof(Listener));
}

static _Noreturn void restore(int number)
{
    Snapshot *snapshot = &keeper->snapshots[number];
    for (Run *run = snapshot->runs; run < snapshot->runs + snapshot->run_count; run++) {
        if (run->copy) memcpy(run->start, run->copy, run->size);
        else if (run->anonymous) zero(run->start, run->size);
        else memset(run->start, 0, run->size);
    }
    for (int fd = 0; fd < 3; fd++) dup2(STANDARD_STREAMS + fd, fd);
    restore_descriptors(number);
    for (int signal = 1; signal < STANDARD_SIGNALS; signal++)
        sigaction(signal, &snapshot->actions[signal], NULL);
    umask(snapshot->mask);
    board->pid = getpid();
    keeper->resumed = true;
    setcontext(&snapshot->context);
    give_up("resuming a snapshot");
}

static _Noreturn void await_play(void)
{
    while (next_order() != ORDER_BEGIN) {}
    restore(board->resume_from);
}

/* Runs on the keeper's stack with signals blocked, while the server's own stack is at rest. */
static void attend(void)
{
    int number = keeper->saving;
    if (number >= 0) {
        Snapshot *snapshot = &keeper->snapshots[number];
        for (int signal = 1; signal < STANDARD_SIGNALS; signal++)
            sigaction(signal, NULL, &snapshot->actions[signal]);
        umask(snapshot->mask = umask(0));
        keeper->saved = (!number || save_descriptors(number)) && save_memory(snapshot);
        if (!number && !keeper->saved) decline();
        if (!number) await_play();
        keeper->resumed = false;
        setcontext(&snapshot->context);
    }
    sigset_t all;
    sigfillset(&all);
    while (sigtimedwait(&all, NULL, &(struct timespec){0}) > 0) {}
    board->rewound = true;
    report(REPORT_REWOUND);
    await_play();
}

static void prepare_to_attend(int saving)
{
    keeper->saving = saving;
    keeper->context.uc_stack = (stack_t){.ss_sp = keeper->stack, .ss_size = sizeof keeper->stack};
    makecontext(&keeper->context, attend, 0);
}

/* Returns now, and again whenever the snapshot is resumed. */
__attribute__((noinline)) static void take_snapshot(int number)
{
    prepare_to_attend(number);
    keeper->live_stack = __builtin_frame_address(0);
    swapcontext(&keeper->snapshots[number].context, &keeper->context);
}

static bool can_be_undone(void)
{
    return keeper && !unrepeatable && mapped_pages() == keeper->pages;
}

void keep_snapshot(void)
{
    if (!can_be_undone() || board->wrote || board->dials || board->elapsed_ns) return;
    unhook_imports();
    take_snapshot(board->keep_as);
    if (!keeper->resumed) {
        board->kept = keeper->saved;
        board->watching &= ~WATCHING_SITES;
    }
    begin_play();
}

void try_rewind(void)
{
    if (!can_be_undone() || syscall(436 /* close_range */, 3, SERVER_DESCRIPTORS - 1, 0)) return;
    prepare_to_attend(-1);
    setcontext(&keeper->context);
}

static int find_regions(Range *regions)
{
    static char buffer[BUFSIZ];
    FILE *maps = fopen("/proc/self/maps", "r");
    if (!maps) give_up("reading /proc/self/maps");
    setvbuf(maps, buffer, _IOFBF, sizeof buffer);
    int count = 0;
    char access[5];
    for (Range r; fscanf(maps, "%lx-%lx %4s%*[^\n]", &r.start, &r.end, access) == 3;) {
        if (access[1] != 'w' || access[3] != 'p') continue;
        if (count == MOST_REGIONS) errno = ENOBUFS, give_up("listing the mappings");
        regions[count++] = r;
    }
    fclose(maps);
    return count;
}

__attribute__((noinline)) static void grow_stack(void)
{
    volatile char room[STACK_ROOM];
    room[0] = 0;
    (void)room[0];
}

static void grow_heap(void)
{
    mallopt(M_TRIM_THRESHOLD, INT32_MAX);
    mallopt(M_MMAP_THRESHOLD, HEAP_ROOM + (1 << 20));
    void *volatile room = malloc(HEAP_ROOM);
    free(room);
}

/* Returns only in a child. The parent replaces it whenever it and all its offspring are gone. */
static void supervise(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    for (;;) {
        pid_t child = REAL(fork)();
        if (child < 0) give_up("forking");
        if (!child) return;
        /* The server's children come here too, killed because it ended: that is not its status. */
        for (int status, ended; (ended = wait(&status)) > 0 || errno == EINTR;)
            if (ended == board->pid && (WIFSIGNALED(status) || !board->status)) board->status = status;
        board->replacements++;
        report(REPORT_REPLACED);
    }
}

/* Constructors have run by now, and a new process would not inherit their threads. */
static bool is_pristine(void)
{
    for (int fd = 3; fd < SERVER_DESCRIPTORS; fd++)
        if (fcntl(fd, F_GETFD) >= 0) return false;
    return !unrepeatable;
}

void become_resident(void)
{
    if (!is_pristine()) decline();
    grow_stack();
    grow_heap();
    resolve_all();
    classify_imports();
    warm_libraries();
    restart_randomness();
    for (int fd = 0; fd < 3; fd++) dup2(fd, STANDARD_STREAMS + fd);
    supervise();
    /* A server that has always needed the conductor will again, and is not worth a snapshot. */
    if (board->conducted && !board->rewound) {
        while (next_order() != ORDER_BEGIN) {}
        board->pid = getpid();
        return;
    }

    int statm = open("/proc/self/statm", O_RDONLY);
    if (dup2(statm, STATM) < 0) give_up("reading /proc/self/statm");
    close(statm);
    Range regions[MOST_REGIONS];
    int count = find_regions(regions);
    keeper = mmap(0, sizeof *keeper, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (keeper == MAP_FAILED) give_up("making room for snapshots");
    memcpy(keeper->regions, regions, sizeof regions);
    keeper->region_count = count;
    keeper->pages = mapped_pages();
    getcontext(&keeper->context);
    sigfillset(&keeper->context.uc_sigmask);
    take_snapshot(0);
}
