/* Sleeps, timed waits and timers, all measured by the virtual clock. */
#include "runtime.h"

#include <semaphore.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <time.h>

/* Waits in a row that end at once, after which a thread is made to rest. */
#define SPINS 100
/* Sleeps of a listening server, with no wait for sockets between them, that show a polling loop. */
#define POLLING_SLEEPS 32
/* glibc keeps a condition variable's clock in this bit. */
#define MONOTONIC_CONDITION 2
/* A century, which leaves the clock's 63 bits room for sums. */
#define FOREVER_SECONDS (100 * 365 * 86400LL)

int sleeps_in_a_row;
static __thread int spins __attribute__((tls_model("initial-exec")));

static struct { int fd; clockid_t clock; int64_t deadline, interval; } timers[64];
static int timer_count;
static pthread_mutex_t timers_lock = PTHREAD_MUTEX_INITIALIZER;

static int64_t length_of(const struct timespec *time)
{
    return time->tv_sec > FOREVER_SECONDS ? FOREVER_SECONDS * NANOSECONDS
                                          : time->tv_sec * NANOSECONDS + time->tv_nsec;
}

static struct timespec timespec_of(int64_t length)
{
    return (struct timespec){length / NANOSECONDS, length % NANOSECONDS};
}

static int64_t time_until(clockid_t clock, const struct timespec *time)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return length_of(&(struct timespec){time->tv_sec - now.tv_sec, time->tv_nsec - now.tv_nsec});
}

/* The deadline of a wait, or 0 if it is over already. The clock stands still while a thread runs,
 * so one that spins until it moves must be made to wait. */
static int64_t deadline_after(int64_t length)
{
    if (length <= 0 && ++spins < SPINS) return 0;
    spins = 0;
    return board->elapsed_ns + (length > 0 ? length : MILLISECOND);
}

/* False if a signal came first. */
static bool sleep_until(int64_t deadline)
{
    if (!deadline) return true;
    int error = errno;
    set_deadline(deadline, NULL);
    pause();
    errno = error;
    return clear_deadline();
}

int wait_conducted(Probe *probe, void *call, int64_t milliseconds)
{
    if (!sleep_until(deadline_after(0))) return fail_with(EINTR);
    int error = errno, ready = probe(call, 0);
    if (ready || !milliseconds) return ready;
    if (milliseconds > FOREVER_SECONDS * 1000) milliseconds = -1;
    int64_t deadline = milliseconds < 0 ? 0 : board->elapsed_ns + milliseconds * MILLISECOND;
    spins = 0;
    for (;;) {
        if (deadline) set_deadline(deadline, NULL);
        ready = probe(call, -1);
        if (clear_deadline() && ready < 0) return errno = error, probe(call, 0);
        if (ready) return ready;
        /* Only a choked connection was ready. */
        if (!sleep_until(board->elapsed_ns + MILLISECOND)) return fail_with(EINTR);
        if (deadline && deadline <= board->elapsed_ns) return probe(call, 0);
    }
}

EXPORT int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time,
                           struct timespec *left)
{
    int64_t length = flags & TIMER_ABSTIME ? time_until(clock, time) : length_of(time);
    bool polling = leads() && board->listener_count && ++sleeps_in_a_row > POLLING_SLEEPS;
    if ((conducted || polling) && conduct()) {
        int64_t deadline = deadline_after(length);
        if (sleep_until(deadline)) return 0;
        if (left) *left = timespec_of(deadline > board->elapsed_ns ? deadline - board->elapsed_ns : 0);
        return EINTR;
    }
    /* A sleep in an interpreter's helper thread or in a child says nothing of the scenario's time. */
    if (!leads()) {
        struct timespec moment = {0, MILLISECOND};
        return REAL(clock_nanosleep)(CLOCK_MONOTONIC, 0, flags ? &moment : time, left);
    }
    advance_clock(length);
    return 0;
}

EXPORT int nanosleep(const struct timespec *time, struct timespec *left)
{
    int error = clock_nanosleep(CLOCK_MONOTONIC, 0, time, left);
    return error ? fail_with(error) : 0;
}

EXPORT int usleep(useconds_t time)
{
    return nanosleep(&(struct timespec){time / 1000000, time % 1000000 * 1000L}, NULL);
}

EXPORT unsigned sleep(unsigned seconds)
{
    struct timespec left = {0};
    nanosleep(&(struct timespec){seconds, 0}, &left);
    return left.tv_sec;
}

EXPORT int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                                  const struct timespec *time)
{
    if (!conduct()) return REAL(pthread_cond_clockwait)(condition, mutex, clock, time);
    int64_t deadline = deadline_after(time_until(clock, time));
    if (!deadline) return ETIMEDOUT;
    set_deadline(deadline, condition);
    int error = pthread_cond_wait(condition, mutex);
    return clear_deadline() && !error ? ETIMEDOUT : error;
}

EXPORT int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                  const struct timespec *time)
{
    bool monotonic = condition->__data.__wrefs & MONOTONIC_CONDITION;
    return pthread_cond_clockwait(condition, mutex, monotonic ? CLOCK_MONOTONIC : CLOCK_REALTIME, time);
}

EXPORT int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *time)
{
    if (!conduct()) return REAL(sem_clockwait)(semaphore, clock, time);
    int64_t deadline = deadline_after(time_until(clock, time));
    if (!deadline) return sem_trywait(semaphore) ? fail_with(ETIMEDOUT) : 0;
    set_deadline(deadline, NULL);
    int result = sem_wait(semaphore);
    return clear_deadline() && result ? fail_with(ETIMEDOUT) : result;
}

EXPORT int sem_timedwait(sem_t *semaphore, const struct timespec *time)
{
    return sem_clockwait(semaphore, CLOCK_REALTIME, time);
}

/* A timer's descriptor is an eventfd, which reads and polls the same way. */
void advance_clock(int64_t length)
{
    if (length > 0) board->elapsed_ns += length;
    if (!timer_count) return;
    pthread_mutex_lock(&timers_lock);
    for (__auto_type timer = timers; timer < timers + timer_count; timer++) {
        int64_t late = board->elapsed_ns - timer->deadline;
        if (!timer->deadline || late < 0 || stream(timer->fd)->kind != TIMER) continue;
        int64_t expirations = timer->interval ? late / timer->interval + 1 : 1;
        timer->deadline = timer->interval ? timer->deadline + expirations * timer->interval : 0;
        eventfd_write(timer->fd, expirations);
    }
    pthread_mutex_unlock(&timers_lock);
}

EXPORT int timerfd_create(clockid_t clock, int flags)
{
    pthread_mutex_lock(&timers_lock);
    int at = 0;
    while (at < timer_count && stream(timers[at].fd)->kind == TIMER) at++;
    int fd = at < (int)LENGTH(timers) ? track(eventfd(0, flags), TIMER) : fail_with(EMFILE);
    if (fd >= 0) {
        /* An earlier timer may have had this descriptor. */
        for (int i = 0; i < timer_count; i++)
            if (timers[i].fd == fd) timers[i].fd = -1;
        stream(fd)->timer = at;
        timers[at] = (__typeof__(*timers)){.fd = fd, .clock = clock};
        timer_count += at == timer_count;
    }
    pthread_mutex_unlock(&timers_lock);
    return fd;
}

EXPORT int timerfd_gettime(int fd, struct itimerspec *setting)
{
    if (stream(fd)->kind != TIMER) return fail_with(EINVAL);
    __auto_type timer = &timers[stream(fd)->timer];
    setting->it_interval = timespec_of(timer->interval);
    setting->it_value = timespec_of(timer->deadline ? timer->deadline - board->elapsed_ns : 0);
    return 0;
}

EXPORT int timerfd_settime(int fd, int flags, const struct itimerspec *setting, struct itimerspec *old)
{
    if (timerfd_gettime(fd, old ? old : &(struct itimerspec){0})) return -1;
    __auto_type timer = &timers[stream(fd)->timer];
    int64_t length = length_of(&setting->it_value);
    bool armed = length;
    if (flags & TFD_TIMER_ABSTIME) length = time_until(timer->clock, &setting->it_value);
    pthread_mutex_lock(&timers_lock);
    if (is_readable(fd)) eventfd_read(fd, &(eventfd_t){0});
    timer->interval = length_of(&setting->it_interval);
    /* -1 is in the past even at the very start, when 0 would mean "not armed". */
    timer->deadline = !armed ? 0 : board->elapsed_ns + (length > 0 ? length : 0) ?: -1;
    pthread_mutex_unlock(&timers_lock);
    advance_clock(0);
    return 0;
}
