/* A server that stays loaded between plays says when one is over. It does so with access(),
 * because every language can call that without an extension. */
#include "runtime.h"

#include <pthread.h>

static const char *next_play;
static pid_t keeper;

/* The keeper may leave each play to a copy of itself, which is then the process to time. */
static void note_player(void)
{
    if (getppid() == keeper) board->pid = getpid();
}

__attribute__((constructor)) static void prepare_to_stay(void)
{
    keeper = getpid();
    if ((next_play = getenv("COACH_NEXT_PLAY"))) pthread_atfork(NULL, NULL, note_player);
}

EXPORT int access(const char *path, int mode)
{
    if (!next_play || !path || strcmp(path, next_play)) return REAL(access)(DIVERTED(path, false), mode);
    /* libuv closes descriptors with a raw system call, which the runtime does not see. */
    for (int fd = 0; fd < SERVER_DESCRIPTORS; fd++) {
        forget_address(fd);
        if (stream(fd)->kind >= BOUND && stream(fd)->kind <= CONNECTED) track(fd, UNTRACKED);
    }
    report(REPORT_REWOUND);
    while (next_order() != ORDER_BEGIN) continue;
    board->pid = getpid();
    served = false;
    restart_randomness();
    return 0;
}
