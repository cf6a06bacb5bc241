/* The virtual clock, seeded randomness, the user's identity and the system log. */
#include "runtime.h"

#include <grp.h>
#include <stdarg.h>
#include <sys/time.h>
#include <time.h>

/* Servers take 0 for "never". It is also beyond any real uptime, so that a deadline handed to the
 * kernel, as by pthread_cond_timedwait, does not lie in the past. */
#define MONOTONIC_START 500000000

static struct timespec now(time_t start)
{
    int64_t elapsed = board ? board->elapsed_ns : 0;
    return (struct timespec){start + elapsed / NANOSECONDS, elapsed % NANOSECONDS};
}

EXPORT int clock_gettime(clockid_t clock, struct timespec *time)
{
    switch (clock) {
    case CLOCK_REALTIME:
    case CLOCK_REALTIME_COARSE:
    case CLOCK_TAI:
        *time = now(EPOCH);
        return 0;
    case CLOCK_MONOTONIC:
    case CLOCK_MONOTONIC_COARSE:
    case CLOCK_MONOTONIC_RAW:
    case CLOCK_BOOTTIME:
        *time = now(MONOTONIC_START);
        return 0;
    }
    return syscall(SYS_clock_gettime, clock, time);
}

EXPORT time_t time(time_t *result)
{
    time_t seconds = now(EPOCH).tv_sec;
    if (result) *result = seconds;
    return seconds;
}

EXPORT int gettimeofday(struct timeval *time, void *zone)
{
    *time = (struct timeval){now(EPOCH).tv_sec, now(EPOCH).tv_nsec / 1000};
    return 0;
}

/* Libraries draw from a stream of their own: how much they take depends on how warm they are. */
static uint64_t drawn[2];

void restart_randomness(void) { memset(drawn, 0, sizeof drawn); }

void fill_randomly(void *buffer, size_t size, uintptr_t caller)
{
    bool own = within(image.code, caller);
    uint64_t seed = mix(own + 1, board ? (uint64_t)board->starts << 8 : 0);
    for (size_t at = 0; at < size; at += sizeof seed) {
        uint64_t word = mix(seed, ++drawn[own]);
        memcpy((char *)buffer + at, &word, size - at < sizeof word ? size - at : sizeof word);
    }
}

EXPORT ssize_t getrandom(void *buffer, size_t size, unsigned flags)
{
    fill_randomly(buffer, size, CALLER);
    return size;
}

EXPORT int getentropy(void *buffer, size_t size)
{
    fill_randomly(buffer, size, CALLER);
    return 0;
}

EXPORT void arc4random_buf(void *buffer, size_t size) { fill_randomly(buffer, size, CALLER); }

EXPORT uint32_t arc4random(void)
{
    uint32_t value;
    fill_randomly(&value, sizeof value, CALLER);
    return value;
}

EXPORT int RAND_bytes(unsigned char *buffer, int size)
{
    if (size < 0) return 0;
    fill_randomly(buffer, size, CALLER);
    return 1;
}

/* Dropping privileges is only pretended, so that the process can still write its counters and
 * play again. Whether it is allowed follows the kernel's rule. */
typedef struct { bool changed; unsigned real, effective; } Identity;
static Identity user, group;

EXPORT uid_t getuid(void) { return user.changed ? user.real : syscall(SYS_getuid); }
EXPORT uid_t geteuid(void) { return user.changed ? user.effective : syscall(SYS_geteuid); }
EXPORT gid_t getgid(void) { return group.changed ? group.real : syscall(SYS_getgid); }
EXPORT gid_t getegid(void) { return group.changed ? group.effective : syscall(SYS_getegid); }

static int become(Identity *identity, unsigned real, unsigned effective)
{
    unsigned old_real = identity == &user ? getuid() : getgid();
    unsigned old_effective = identity == &user ? geteuid() : getegid();
    if (real == -1U) real = old_real;
    if (effective == -1U) effective = old_effective;
    if (geteuid() && (real != old_real || (effective != old_effective && effective != old_real)))
        return fail_with(EPERM);
    *identity = (Identity){true, real, effective};
    return 0;
}

EXPORT int setuid(uid_t id) { return become(&user, id, id); }
EXPORT int seteuid(uid_t id) { return become(&user, -1, id); }
EXPORT int setreuid(uid_t real, uid_t effective) { return become(&user, real, effective); }
EXPORT int setresuid(uid_t real, uid_t effective, uid_t saved) { return setreuid(real, effective); }
EXPORT int setgid(gid_t id) { return become(&group, id, id); }
EXPORT int setegid(gid_t id) { return become(&group, -1, id); }
EXPORT int setregid(gid_t real, gid_t effective) { return become(&group, real, effective); }
EXPORT int setresgid(gid_t real, gid_t effective, gid_t saved) { return setregid(real, effective); }
EXPORT int setgroups(size_t count, const gid_t *ids) { return geteuid() ? fail_with(EPERM) : 0; }
EXPORT int initgroups(const char *name, gid_t id) { return setgroups(1, &id); }

EXPORT void openlog(const char *name, int options, int facility) {}
EXPORT void syslog(int priority, const char *format, ...) {}
EXPORT void vsyslog(int priority, const char *format, va_list arguments) {}
EXPORT void __syslog_chk(int priority, int flag, const char *format, ...) {}
EXPORT void __vsyslog_chk(int priority, int flag, const char *format, va_list arguments) {}
