/* Taking turns: where the server would block in a wait, the player gets to act. */
#include "runtime.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/select.h>

/* Waits in a row that report events which the server does nothing about. */
#define FRUITLESS_TURNS 8
/* Waits without a time-out: an event loop makes one for each batch of callbacks. */
#define IMMEDIATE_TURNS 2000
/* Ends the turn of a server that talks to itself. Each byte from the player adds one. */
#define BUSY_TURNS 2000
/* Timer-driven code often needs one pass to notice, one to act and one to clean up. */
#define WAKE_UPS 4
/* Before it listens, a server may wait for a timer or a child process. */
#define EARLY_WAITS 16
#define EARLY_PATIENCE_MS 1000

bool progressed, served;
static pthread_t leader;
static struct { int64_t fruitless, immediate, busy; } turns;
static int early_waits, wake_ups_left;
static int64_t seconds_left;

void lead_from_this_thread(void) { leader = pthread_self(); }
void stop_leading(void) { leader = 0; }
bool leads(void) { return pthread_equal(leader, pthread_self()); }

void report(uint8_t what)
{
    while (syscall(SYS_write, DESCRIPTOR_REPORTS, &what, 1) != 1)
        if (errno != EINTR) leave(0);
}

uint8_t next_order(void)
{
    uint8_t order;
    long got;
    while ((got = syscall(SYS_read, DESCRIPTOR_ORDERS, &order, 1)) != 1)
        if (!got || errno != EINTR) leave(0);
    return order;
}

/* Reports idle, and carries out what part of the next order is the same for every server. */
uint8_t await_order(void)
{
    if (!served) {
        served = true;
        board->pid = getpid(); /* a daemon may have forked again since setsid */
        if (board->keep_as) keep_snapshot();
    }
    board->served = true;
    report(REPORT_IDLE);
    uint8_t order = next_order();
    if (order == ORDER_WAIT) {
        seconds_left = board->argument;
        wake_ups_left = seconds_left > WAKE_UPS ? WAKE_UPS : seconds_left ? seconds_left : 1;
    } else if (order == ORDER_STALL || order == ORDER_UNSTALL) {
        stall(board->argument, order == ORDER_STALL);
    }
    return order;
}

/* Lets the next part of a wait pass, if any is left. */
bool pass_time(void)
{
    if (!wake_ups_left) return false;
    int64_t seconds = seconds_left / wake_ups_left--;
    seconds_left -= seconds;
    advance_clock(seconds * NANOSECONDS);
    return true;
}

/* An interpreter has one event loop, and helper threads that it starts in ways of its own. */
static bool another_thread_runs(void)
{
    DIR *tasks = opendir("/proc/self/task");
    int running = 0;
    for (struct dirent *task; tasks && (task = readdir(tasks));) {
        char path[300], status[128] = "";
        snprintf(path, sizeof path, "%s/stat", task->d_name);
        int fd = task->d_name[0] == '.' ? -1 : openat(dirfd(tasks), path, O_RDONLY);
        if (fd < 0) continue;
        syscall(SYS_read, fd, status, sizeof status - 1);
        close(fd);
        const char *name_end = strrchr(status, ')');
        running += name_end && (name_end[2] == 'R' || name_end[2] == 'D');
    }
    if (tasks) closedir(tasks);
    return running > 1;
}

/* The events that are ready once the other threads have nothing left to do either. */
static int settled(Probe *probe, void *call)
{
    /* Twice in a row, as one thread can wake another behind the back of a single scan. */
    for (int quiet = 0; quiet < 2;) {
        bool busy = another_thread_runs();
        int ready = probe(call, busy);
        if (ready) return ready;
        quiet = busy ? 0 : quiet + 1;
    }
    return 0;
}

static int deliver(int number, const sigset_t *mask, Probe *probe, void *call)
{
    sigset_t usual;
    struct sigaction action;
    sigaction(number, NULL, &action);
    pthread_sigmask(SIG_SETMASK, mask, &usual);
    send_signal(number);
    if (mask) pthread_sigmask(SIG_SETMASK, &usual, NULL);
    bool interrupted = !sigismember(mask ? mask : &usual, number) && action.sa_handler != SIG_IGN;
    return interrupted ? fail_with(EINTR) : probe(call, 0);
}

static int take_turns(Probe *probe, void *call, int64_t milliseconds, const sigset_t *mask)
{
    awaits_sockets = true;
    sleeps_in_a_row = 0;
    if (conducted && conduct()) {
        sigset_t usual;
        if (mask) pthread_sigmask(SIG_SETMASK, mask, &usual);
        int ready = wait_conducted(probe, call, milliseconds);
        if (mask) pthread_sigmask(SIG_SETMASK, &usual, NULL);
        return ready;
    }
    if (!leads()) return probe(call, milliseconds > INT32_MAX ? INT32_MAX : milliseconds);
    int error = errno;
    for (;;) {
        if (progressed) turns.fruitless = turns.immediate = progressed = 0;
        int ready = probe(call, 0);
        if (!ready && !milliseconds && turns.immediate++ < IMMEDIATE_TURNS) return 0;
        if (!ready && threaded) ready = settled(probe, call);
        if (ready < 0) return ready;
        /* An event that only feeds an event loop's own queue is no sign of spinning. */
        if (ready && (!board->listener_count || !milliseconds ? turns.immediate++ < IMMEDIATE_TURNS
                                                             : turns.fruitless++ < FRUITLESS_TURNS)
            && turns.busy++ < BUSY_TURNS)
            return ready;
        if (!served && !board->listener_count && early_waits++ < EARLY_WAITS) {
            if (milliseconds > 0) advance_clock(milliseconds * MILLISECOND);
            ready = probe(call, milliseconds < 0 ? EARLY_PATIENCE_MS : 0);
            if (ready || milliseconds >= 0) return ready;
        }
        memset(&turns, 0, sizeof turns);
        if (pass_time()) return probe(call, 0);
        uint8_t order = await_order();
        errno = error;
        if (order == ORDER_RUN) turns.busy = -board->argument;
        if (order == ORDER_SIGNAL) return deliver(board->argument, mask, probe, call);
        if (pass_time()) return probe(call, 0);
    }
}

static int64_t rounded_up(const struct timespec *time)
{
    return time ? time->tv_sec * 1000 + (time->tv_nsec + 999999) / 1000000 : -1;
}

typedef struct { int fd; struct epoll_event *events; int most; } EpollCall;

static int probe_epoll(void *call, int milliseconds)
{
    EpollCall *c = call;
    return REAL(epoll_wait)(c->fd, c->events, c->most, milliseconds);
}

EXPORT int epoll_pwait(int fd, struct epoll_event *events, int most, int ms, const sigset_t *mask)
{
    return take_turns(probe_epoll, &(EpollCall){fd, events, most}, ms, mask);
}

EXPORT int epoll_wait(int fd, struct epoll_event *events, int most, int ms)
{
    return take_turns(probe_epoll, &(EpollCall){fd, events, most}, ms, NULL);
}

EXPORT int epoll_pwait2(int fd, struct epoll_event *events, int most, const struct timespec *time,
                        const sigset_t *mask)
{
    return take_turns(probe_epoll, &(EpollCall){fd, events, most}, rounded_up(time), mask);
}

typedef struct { struct pollfd *fds; nfds_t count; } PollCall;

static int probe_poll(void *call, int milliseconds)
{
    PollCall *c = call;
    int ready = REAL(poll)(c->fds, c->count, milliseconds);
    for (nfds_t i = 0; ready > 0 && i < c->count; i++) {
        struct pollfd *entry = &c->fds[i];
        if (entry->revents && is_choked(entry->fd)) ready -= !(entry->revents &= ~POLLOUT);
    }
    return ready;
}

EXPORT int poll(struct pollfd *fds, nfds_t count, int milliseconds)
{
    return take_turns(probe_poll, &(PollCall){fds, count}, milliseconds, NULL);
}

EXPORT int __poll_chk(struct pollfd *fds, nfds_t count, int milliseconds, size_t size)
{
    return poll(fds, count, milliseconds);
}

EXPORT int ppoll(struct pollfd *fds, nfds_t count, const struct timespec *time, const sigset_t *mask)
{
    return take_turns(probe_poll, &(PollCall){fds, count}, rounded_up(time), mask);
}

typedef struct { int count; fd_set *sets[3]; fd_set asked[3]; } SelectCall;

static size_t set_size(int count) { return (count + NFDBITS - 1) / NFDBITS * sizeof(fd_mask); }

static int probe_select(void *call, int milliseconds)
{
    SelectCall *c = call;
    for (int i = 0; i < 3; i++)
        if (c->sets[i]) memcpy(c->sets[i], &c->asked[i], set_size(c->count));
    for (int fd = 0; c->sets[1] && fd < c->count; fd++)
        if (is_choked(fd)) FD_CLR(fd, c->sets[1]);
    struct timeval time = {milliseconds / 1000, milliseconds % 1000 * 1000};
    return REAL(select)(c->count, c->sets[0], c->sets[1], c->sets[2],
                        milliseconds < 0 ? NULL : &time);
}

EXPORT int pselect(int count, fd_set *reads, fd_set *writes, fd_set *errors,
                   const struct timespec *time, const sigset_t *mask)
{
    if (count < 0 || count > FD_SETSIZE) return fail_with(EINVAL);
    SelectCall call = {.count = count, .sets = {reads, writes, errors}};
    for (int i = 0; i < 3; i++)
        if (call.sets[i]) memcpy(&call.asked[i], call.sets[i], set_size(count));
    return take_turns(probe_select, &call, rounded_up(time), mask);
}

EXPORT int select(int count, fd_set *reads, fd_set *writes, fd_set *errors, struct timeval *time)
{
    struct timespec precise = {time ? time->tv_sec : 0, time ? time->tv_usec * 1000 : 0};
    if (time && !count) return nanosleep(&precise, NULL);
    return pselect(count, reads, writes, errors, time ? &precise : NULL, NULL);
}
