/* Servers that have no single place to wait: several threads, blocking calls, or a loop of sleeps.
 *
 * Their threads block for real, but never with a real time-out. A thread of ours, the conductor,
 * takes the turns for them: when the kernel shows them all asleep, the server is idle. It moves
 * the clock, and wakes each thread whose virtual deadline has come. */
#include "runtime.h"

#include <fcntl.h>
#include <malloc.h>
#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#define MOST_THREADS 256
/* Ends a system call with EINTR. Servers count their own real-time signals from the other end. */
#define WAKE_SIGNAL (SIGRTMAX - 1)
/* A wait this short is taken for polling, which must run a few times to notice new work. */
#define BRIEF (100 * MILLISECOND)
#define BRIEF_ROUNDS 3
/* Ends the turn of a server that talks on every round. */
#define MOST_ROUNDS 256
/* For a start-up that waits for timers, and then in real time for a child process. */
#define EARLY_ROUNDS 2000
#define EARLY_TIME (60 * NANOSECONDS)
#define EARLY_NAPS 2000
/* The conductor sleeps between looks, a little longer each time. Yielding in place of that would
 * give its share of a loaded machine away. */
#define SHORTEST_NAP 5000
#define LONGEST_NAP 200000
/* Processor time for which a thread that exits waits for the others, since one may spin. */
#define LAST_WORK (20 * MILLISECOND)
/* Servers size their pools by it, so it must be the same on every machine. */
#define PROCESSORS 2

enum { FREE, STARTING, RUNNING };
/* Fields of a stat file, counted from the state. */
enum { STATE = 0, USER_TIME = 11, SYSTEM_TIME = 12, BLOCKED_SIGNALS = 29 };

typedef struct {
    _Atomic int state;
    int status; /* its stat file in /proc */
    pid_t id;
    void *(*start)(void *), *argument;
    _Atomic int64_t deadline; /* 0 for none */
    _Atomic bool brief, expired;
    pthread_cond_t *condition;
} Thread;

bool conducted, threaded, awaits_sockets;
static Thread threads[MOST_THREADS];
static __thread Thread *self __attribute__((tls_model("initial-exec")));

#define EACH(thread) for (Thread *thread = threads; thread < threads + MOST_THREADS; thread++)

static Thread *claim(void)
{
    EACH(thread) {
        int expected = FREE;
        if (atomic_compare_exchange_strong(&thread->state, &expected, STARTING)) return thread;
    }
    return NULL;
}

static bool follow(Thread *thread, const char *status, pid_t id)
{
    int opened = syscall(SYS_openat, AT_FDCWD, status, O_RDONLY);
    thread->status = fcntl(opened, F_DUPFD_CLOEXEC, DESCRIPTOR_FIRST_FREE);
    syscall(SYS_close, opened);
    thread->id = id;
    thread->deadline = 0;
    thread->state = thread->status < 0 ? FREE : RUNNING;
    return thread->status >= 0;
}

static void enrol(Thread *thread)
{
    if (!follow(thread, "/proc/thread-self/stat", syscall(SYS_gettid)))
        give_up("following a thread in /proc");
    self = thread;
}

/* A thread that waits for a child is asleep, but the server is not idle until the child is too. */
void follow_child(pid_t child)
{
    Thread *thread = conducted && served && child > 0 ? claim() : NULL;
    char status[32];
    snprintf(status, sizeof status, "/proc/%d/stat", child);
    if (thread) follow(thread, status, child);
}

typedef char Status[512];

/* Empty once the thread is gone. */
static const char *field(const Thread *thread, int number, Status status)
{
    ssize_t size = pread(thread->status, status, sizeof(Status) - 1, 0);
    status[size > 0 ? size : 0] = 0;
    const char *at = strrchr(status, ')');
    for (int i = 0; at && i <= number; i++) at = strchr(at + 1, ' ');
    return at ? at + 1 : "";
}

static bool is_awake(const Thread *thread)
{
    if (thread->state != RUNNING) return thread->state == STARTING;
    char state = *field(thread, STATE, (Status){0});
    return state == 'R' || state == 'D';
}

static long times_slept(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw;
}

static bool all_asleep(void)
{
    /* A thread that woke another behind the scan's back has gone to sleep during it. */
    long before = times_slept();
    int alive = 0;
    EACH(thread) {
        if (thread->state == STARTING) return false;
        if (thread->state == FREE) continue;
        Status status;
        char state = *field(thread, STATE, status);
        if (!state || state == 'Z') {
            syscall(SYS_close, thread->status);
            thread->state = FREE;
            return all_asleep();
        }
        if (state != 'S') return false;
        alive++;
    }
    if (before != times_slept()) return false;
    if (!alive) exit(0); /* as when the last thread returns */
    return true;
}

static void nap(long nanoseconds) { syscall(SYS_nanosleep, &(struct timespec){0, nanoseconds}, NULL); }

static void settle(void)
{
    for (long length = SHORTEST_NAP; !all_asleep(); length += length < LONGEST_NAP ? length : 0)
        nap(length);
}

static Thread *earliest(void)
{
    Thread *found = NULL;
    EACH(thread) {
        if (thread->state == RUNNING && thread->deadline && (!found || thread->deadline < found->deadline))
            found = thread;
    }
    return found;
}

/* One at a time, so that they run in the same order in every play. */
static bool wake_one(void)
{
    Thread *thread = earliest();
    if (!thread || thread->deadline > board->elapsed_ns) return false;
    thread->deadline = 0;
    thread->expired = true;
    if (thread->condition) pthread_cond_broadcast(thread->condition);
    else syscall(SYS_tgkill, getpid(), thread->id, WAKE_SIGNAL);
    return true;
}

static bool end_brief_waits(void)
{
    int64_t last = 0;
    EACH(thread) {
        if (thread->state == RUNNING && thread->brief && thread->deadline > last) last = thread->deadline;
    }
    if (last) advance_clock(last - board->elapsed_ns);
    return last;
}

static void start_up(void)
{
    int64_t limit = board->elapsed_ns + EARLY_TIME;
    for (int rounds = 0, naps = 0; rounds < EARLY_ROUNDS && naps < EARLY_NAPS;) {
        settle();
        if (wake_one()) continue;
        if (board->listener_count && awaits_sockets) return;
        Thread *next = earliest();
        if (next && next->deadline <= limit) rounds++, advance_clock(next->deadline - board->elapsed_ns);
        else if (board->listener_count) return;
        else naps++, nap(LONGEST_NAP);
    }
}

static void finish_turn(void)
{
    for (int rounds = 0, fruitless = 0;;) {
        settle();
        if (wake_one()) continue;
        if (progressed) fruitless = progressed = 0;
        if (fruitless++ < BRIEF_ROUNDS && rounds++ < MOST_ROUNDS && end_brief_waits()) continue;
        if (!pass_time()) return;
        fruitless = 0;
    }
}

static void *conduct_threads(void *unused)
{
    prctl(PR_SET_TIMERSLACK, 1);
    if (!served) start_up();
    for (;;) {
        finish_turn();
        if (await_order() == ORDER_SIGNAL) send_signal(board->argument);
    }
    return NULL;
}

static void on_wake_signal(int number) {}

bool conduct(void)
{
    if (conducted) return self;
    if (!leads() || board->traits & TRAIT_INTERPRETED) return false;
    int error = errno;
    conducted = unrepeatable = board->conducted = true;
    /* What snapshots held open is of no more use. */
    syscall(436 /* close_range */, DESCRIPTOR_FIRST_FREE, ~0U, 0);
    /* An arena for each thread would use up the address space. */
    mallopt(M_ARENA_MAX, 1);
    /* A thread that wakes another then runs on until it blocks, which keeps their order steady. */
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    sigaction(WAKE_SIGNAL, &(struct sigaction){.sa_handler = on_wake_signal}, NULL);
    enrol(claim());
    sigset_t all, usual;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    pthread_t conductor;
    if ((errno = REAL(pthread_create)(&conductor, NULL, conduct_threads, NULL)))
        give_up("starting a thread");
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    errno = error;
    return true;
}

/* A child of fork has only the thread that made it. */
void forget_threads(void)
{
    if (conducted) memset(threads, 0, sizeof threads);
    conducted = threaded = false;
    self = NULL;
}

static int64_t processor_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return time.tv_sec * NANOSECONDS + time.tv_nsec;
}

/* How far they had come by the exit would otherwise differ from play to play. */
void let_other_threads_rest(void)
{
    if (!conducted) return;
    int64_t limit = processor_time() + LAST_WORK;
    for (bool busy = true; busy && processor_time() < limit;) {
        long before = times_slept();
        busy = false;
        EACH(thread) busy = busy || (thread != self && is_awake(thread));
        if (busy) sched_yield();
        busy |= before != times_slept();
    }
}

/* The kernel gives the process's signal to its first thread, whose stack says nothing of a loop. */
bool pass_to_busiest_thread(int number)
{
    static atomic_flag passed;
    if (!conducted || atomic_flag_test_and_set(&passed)) return false;
    Thread *busiest = self;
    long most = -1;
    EACH(thread) {
        Status status;
        if (thread->state != RUNNING || !is_awake(thread)) continue;
        long used = atol(field(thread, USER_TIME, status));
        used += atol(field(thread, SYSTEM_TIME, status));
        bool blocks = thread != self && atol(field(thread, BLOCKED_SIGNALS, status)) >> (number - 1) & 1;
        if (used > most && !blocks) most = used, busiest = thread;
    }
    return busiest != self && !syscall(SYS_tgkill, getpid(), busiest->id, number);
}

static void unblock(int number)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    pthread_sigmask(SIG_UNBLOCK, &one, NULL);
}

void set_deadline(int64_t deadline, pthread_cond_t *condition)
{
    if (!condition) unblock(WAKE_SIGNAL);
    self->condition = condition;
    self->brief = deadline - board->elapsed_ns <= BRIEF;
    self->expired = false;
    self->deadline = deadline;
}

bool clear_deadline(void)
{
    self->deadline = 0;
    return atomic_exchange(&self->expired, false);
}

static void *run_thread(void *claimed)
{
    enrol(claimed);
    unblock(SIGXCPU); /* workers often start with every signal blocked */
    return self->start(self->argument);
}

EXPORT int pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*start)(void *),
                          void *argument)
{
    threaded = unrepeatable = true;
    if (!conduct()) return REAL(pthread_create)(id, attributes, start, argument);
    Thread *thread = claim();
    if (!thread) return EAGAIN;
    thread->start = start;
    thread->argument = argument;
    int error = REAL(pthread_create)(id, attributes, run_thread, thread);
    if (error) thread->state = FREE;
    return error;
}

EXPORT int get_nprocs(void) { return PROCESSORS; }
EXPORT int get_nprocs_conf(void) { return PROCESSORS; }

EXPORT long sysconf(int name)
{
    bool counts_processors = name == _SC_NPROCESSORS_ONLN || name == _SC_NPROCESSORS_CONF;
    return counts_processors && board ? PROCESSORS : __sysconf(name);
}

/* The processor that it asks for may not exist, or be another worker's. */
EXPORT int pthread_setaffinity_np(pthread_t thread, size_t size, const cpu_set_t *set) { return 0; }
EXPORT int sched_setaffinity(pid_t thread, size_t size, const cpu_set_t *set) { return 0; }
