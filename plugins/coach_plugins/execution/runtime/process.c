/* The life of the server's process: attaching, limits, main, forking, exit and fatal signals. */
#include "runtime.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

/* Room for a server to allocate the largest message that it may be promised, several times. */
#define ADDRESS_SPACE_LIMIT (2ULL << 30)
/* Scratch folders live in memory. */
#define FILE_SIZE_LIMIT (64 << 20)
#define DESCRIPTOR_LIMIT 1024

Board *board;
bool harvesting, exiting;

typedef int Main(int, char **, char **);
static Main *server_main;
static void (*loader_finish)(void);

extern Hidden __start_coach_hidden[], __stop_coach_hidden[];

void *resolve(Hidden *hidden) { return hidden->address = dlsym(RTLD_NEXT, hidden->name); }

void resolve_all(void)
{
    for (Hidden *hidden = __start_coach_hidden; hidden < __stop_coach_hidden; hidden++)
        resolve(hidden);
    dlerror();
}

void leave(int status)
{
    for (;;) syscall(SYS_exit_group, status);
}

void give_up(const char *what)
{
    if (board) snprintf(board->failure, sizeof board->failure, "%s: %s", what, strerror(errno));
    leave(127);
}

static void limit(int resource, rlim_t most)
{
    struct rlimit limits;
    getrlimit(resource, &limits);
    if (most < limits.rlim_max) limits.rlim_max = most;
    limits.rlim_cur = limits.rlim_max;
    REAL(setrlimit)(resource, &limits);
}

/* Many servers ask for more descriptors, and some give up if refused. Root would even get them. */
EXPORT int setrlimit(__rlimit_resource_t resource, const struct rlimit *limits)
{
    bool ours = resource == RLIMIT_CORE || resource == RLIMIT_FSIZE || resource == RLIMIT_NOFILE
                || resource == RLIMIT_AS;
    return board && ours ? 0 : REAL(setrlimit)(resource, limits);
}

ALSO_AS(setrlimit64, setrlimit)

/* The player sends SIGXCPU when time is up. */
static void on_fatal_signal(int number)
{
    int error = errno;
    if (number == SIGXCPU && (pass_to_busiest_thread(number) || sample_again())) {
        errno = error;
        return;
    }
    board->fatal_signal = number;
    disarm();
    record_stack();
    if (harvesting) {
        harvest();
        try_rewind();
    }
    signal(number, SIG_DFL);
    raise(number);
}

static void catch_fatal_signals(void)
{
    static const int fatal[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGXCPU};
    /* A stack of its own survives endless recursion. A shared mapping stays out of snapshots. */
    stack_t spare = {.ss_size = 1 << 17};
    spare.ss_sp = mmap(0, spare.ss_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (harvesting) sigaltstack(&spare, NULL);
    struct sigaction ours = {.sa_handler = on_fatal_signal, .sa_flags = SA_ONSTACK | SA_RESTART};
    for (size_t i = 0; i < LENGTH(fatal); i++) {
        /* A sanitizer reports on the others and then aborts. */
        if (!(board->traits & TRAIT_SANITIZED) || fatal[i] == SIGABRT)
            sigaction(fatal[i], &ours, NULL);
    }
    signal(SIGXFSZ, SIG_IGN);
}

__attribute__((constructor)) static void attach(void)
{
    void *shared = mmap(0, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, DESCRIPTOR_BOARD, 0);
    if (shared == MAP_FAILED) leave(127); /* never run unconfined */
    board = shared;
    /* A program that the server runs is confined too, but its counters are not the server's. */
    bool first = !board->pid;
    harvesting = first && board->span_count;
    if (first) {
        board->pid = getpid();
        if (REAL(chdir)(board->scratch)) give_up("entering the scratch folder");
        umask(022);
    }
    find_image();
    limit(RLIMIT_CORE, 0);
    limit(RLIMIT_FSIZE, FILE_SIZE_LIMIT);
    limit(RLIMIT_NOFILE, DESCRIPTOR_LIMIT);
    if (!(board->traits & TRAIT_SANITIZED)) limit(RLIMIT_AS, ADDRESS_SPACE_LIMIT);
    confine_files();
    catch_fatal_signals();
    if (board->pid == getpid()) lead_from_this_thread();
}

void begin_play(void)
{
    watching = board->watching;
    if (watching || board->fault_count) hook_imports();
}

/* A resident process learns its arguments and variables anew for each play. */
static char **take_launch(void)
{
    char **arguments = calloc(board->argument_count + 1, sizeof *arguments);
    char *word = (char *)board->words;
    for (int i = 0; i < board->argument_count + board->variable_count; i++) {
        if (i < board->argument_count) arguments[i] = strdup(word);
        else putenv(strdup(word));
        word += strlen(word) + 1;
    }
    return arguments;
}

static int run_main(int count, char **arguments, char **variables)
{
    read_imports();
    steady_heap();
    seed_openssl();
    if (harvesting && board->traits & TRAIT_RESIDENT) {
        become_resident();
        count = board->argument_count;
        arguments = take_launch();
        variables = environ;
    }
    begin_play();
    errno = 0;
    int status = server_main(count, arguments, variables);
    let_other_threads_rest();
    board->status = (status & 0xff) << 8;
    return status;
}

/* Runs after the server's exit handlers, and before the destructors that write gcov's files. */
static void finish(void)
{
    disarm();
    if (harvesting) {
        fflush(NULL);
        /* Writing gcov's files would allocate a buffer, and die there of a corrupted heap. A
         * scenario that does so must not count here and then crash on the user's own build. */
        void *volatile buffer = malloc(BUFSIZ);
        free(buffer);
        harvest();
        try_rewind();
        leave(board->status >> 8);
    }
    exiting = true;
    if (loader_finish) loader_finish();
}

EXPORT int __libc_start_main(Main *main, int count, char **arguments, void (*init)(void),
                             void (*fini)(void), void (*rtld_fini)(void), void *stack_end)
{
    server_main = main;
    loader_finish = rtld_fini;
    return REAL(__libc_start_main)(run_main, count, arguments, init, fini, finish, stack_end);
}

EXPORT void exit(int status)
{
    let_other_threads_rest();
    if (board) board->status = (status & 0xff) << 8;
    REAL(exit)(status);
    __builtin_unreachable();
}

/* Ends the server with none of its exit handlers, but with its counters. */
static _Noreturn void end_at_once(int status)
{
    board->status = (status & 0xff) << 8;
    disarm();
    if (harvesting) {
        harvest();
        try_rewind();
    } else if (board->traits & TRAIT_FOREIGN && !exiting) {
        /* libgcov's destructor has a lower priority number than any of the program's. */
        exiting = true;
        void (**destructors)(void) = (void *)(image.base + dynamic_value(DT_FINI_ARRAY));
        if (dynamic_value(DT_FINI_ARRAYSZ) > sizeof *destructors) destructors[0]();
    }
    leave(status);
}

static bool is_native_server(void)
{
    return board && board->pid == getpid() && !(board->traits & TRAIT_INTERPRETED);
}

EXPORT void _exit(int status)
{
    if (is_native_server() && served) end_at_once(status);
    leave(status);
}

static void on_unhandled_signal(int number) { end_at_once(0); }

/* Many servers leave these to the default action. That is how they stop, and no crash. */
void send_signal(int number)
{
    static const int ending[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
    struct sigaction action;
    if (!number) end_at_once(0);
    for (size_t i = 0; i < LENGTH(ending); i++) {
        if (ending[i] == number && !sigaction(number, NULL, &action) && action.sa_handler == SIG_DFL
            && is_native_server())
            signal(number, on_unhandled_signal);
    }
    kill(getpid(), number);
}

/* A library's exit handler only frees memory, and OpenSSL's takes longer than a scenario. */
EXPORT int __cxa_atexit(void (*handler)(void *), void *argument, void *library)
{
    if (harvesting && !within(image.code, (uintptr_t)handler)) return 0;
    return REAL(__cxa_atexit)(handler, argument, library);
}

EXPORT pid_t fork(void)
{
    unrepeatable = true;
    pid_t parent = getpid(), child = REAL(fork)();
    if (child) return follow_child(child), child;
    forget_threads();
    if (served) {
        /* Before then the child may be the server itself, becoming a daemon. */
        stop_leading();
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != parent) raise(SIGKILL); /* it ended before we could ask */
    } else {
        lead_from_this_thread();
    }
    return 0;
}

/* A daemon stays in the process group, which is what dies with the player. */
EXPORT pid_t setsid(void)
{
    if (!served) board->pid = getpid();
    return getpid();
}

EXPORT int setpgid(pid_t process, pid_t group) { return 0; }

/* A pid file that it finds may be that of a server which the user is running. */
EXPORT int kill(pid_t process, int number)
{
    bool own = process == getpid() || (process > 0 ? getpgid(process) : -process) == getpgrp();
    return own || !process ? syscall(SYS_kill, process, number) : fail_with(ESRCH);
}

EXPORT int killpg(pid_t group, int number) { return kill(-group, number); }

EXPORT int daemon(int keep_folder, int keep_streams)
{
    pid_t child = fork();
    if (child < 0) return -1;
    if (child) leave(0);
    setsid();
    return 0;
}
