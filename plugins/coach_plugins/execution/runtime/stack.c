/* Where the server was when it died or ran out of time. Runs in a signal handler, on a heap and a
 * stack that may be corrupt, so it allocates nothing and expects to fault. */
#include "runtime.h"

#include <dlfcn.h>
#include <link.h>
#include <setjmp.h>
#include <stdio.h>
#include <time.h>
#include <unwind.h>

#define MOST_FRAMES 128
/* An endless loop spends most of its time in calls. What this many samples share is the loop. */
#define SAMPLES 100
#define SAMPLE_NANOSECONDS 40000

typedef struct { int depth; uintptr_t frames[MOST_FRAMES]; } Stack;

static Stack seen, kept;
static int samples, timer;
static sigjmp_buf escape;

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *unused)
{
    int interrupted;
    uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
    /* The handler's own frames come before the interrupted one. A caller's address is the one
     * after its call, which may belong to the next line. */
    if (seen.depth || interrupted) seen.frames[seen.depth++] = address - !interrupted;
    return seen.depth < MOST_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void on_bad_frame(int number) { siglongjmp(escape, 1); }

static void walk(void)
{
    struct sigaction usual, ours = {.sa_handler = on_bad_frame, .sa_flags = SA_ONSTACK};
    sigset_t faults;
    sigemptyset(&faults);
    sigaddset(&faults, SIGSEGV);
    seen.depth = 0;
    sigaction(SIGSEGV, &ours, &usual);
    if (!sigsetjmp(escape, 1)) {
        sigprocmask(SIG_UNBLOCK, &faults, NULL);
        _Unwind_Backtrace(add_frame, NULL);
    }
    sigaction(SIGSEGV, &usual, NULL);
}

/* The outer frames that both have, and the first in which they differ: that one never returned. */
static void keep_shared_frames(void)
{
    int depth = 1;
    while (depth < kept.depth && depth < seen.depth
           && kept.frames[kept.depth - depth] == seen.frames[seen.depth - depth])
        depth++;
    memmove(kept.frames, kept.frames + kept.depth - depth, depth * sizeof *kept.frames);
    kept.depth = depth;
}

bool sample_again(void)
{
    walk();
    if (!samples++) {
        struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGXCPU};
        event._sigev_un._tid = syscall(SYS_gettid);
        kept = seen;
        /* Stacks are compared from their outer ends, which one that is cut short lacks. */
        if (seen.depth == MOST_FRAMES) return false;
        if (syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer)) return false;
    } else if (kept.depth && seen.depth && seen.depth < MOST_FRAMES) {
        keep_shared_frames();
    }
    struct itimerspec soon = {.it_value.tv_nsec = SAMPLE_NANOSECONDS + samples * 97};
    if (samples < SAMPLES && !syscall(SYS_timer_settime, timer, 0, &soon, NULL)) return true;
    syscall(SYS_timer_delete, timer);
    return false;
}

/* A line for each frame: its address in its file, its symbol if exported, and the file. */
void record_stack(void)
{
    if (!samples) walk(), kept = seen;
    size_t size = 0;
    for (int i = 0; i < kept.depth; i++) {
        Dl_info info;
        struct link_map *file;
        if (!dladdr1((void *)kept.frames[i], &info, (void **)&file, RTLD_DL_LINKMAP)) continue;
        size_t room = sizeof board->stack - size;
        size_t length = snprintf(board->stack + size, room, "%lx\t%s\t%s\n", kept.frames[i] - file->l_addr,
                                 info.dli_sname ? info.dli_sname : "", file->l_name);
        if (length >= room) break;
        board->stack_size = size += length;
    }
}
