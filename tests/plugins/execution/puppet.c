/* A server that does as it is told, one line at a time, and answers "ok", a number or an errno's name.
 * Its first argument chooses how it waits; a second one is a habit that it has from the start. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#define IS(word) !strcmp(verb, word)

static int client = -1, listener, timer = -1;
static volatile sig_atomic_t stopping, hangups;

static void on_signal(int number) { number == SIGHUP ? hangups++ : stopping++; }

/* Overwrites the size of the heap's last chunk, which only a later allocation would notice. */
static void corrupt_heap(void)
{
    volatile char *block = NULL;
    for (int i = 0; i < 256; i++) block = malloc(BUFSIZ);
    for (int i = 0; i < 16; i++) block[BUFSIZ + i] = -1;
}

static struct sockaddr_in address_of(const char *host, int port)
{
    return (struct sockaddr_in){AF_INET, htons(port), {inet_addr(host)}};
}

static int listen_on(int port)
{
    struct sockaddr_in address = address_of("0.0.0.0", port);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    return bind(fd, (void *)&address, sizeof address) || listen(fd, 8) ? -1 : fd;
}

static void *ring_later(void *way)
{
    const char *verb = way;
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    struct timespec then = {time(NULL) + 30};
    sem_t semaphore;
    sem_init(&semaphore, 0, 0);
    if (IS("sleep")) sleep(30);
    if (IS("poll")) poll(NULL, 0, 30000);
    if (IS("semaphore") && (!sem_timedwait(&semaphore, &then) || errno != ETIMEDOUT)) return NULL;
    if (IS("condition")) {
        pthread_mutex_lock(&mutex);
        if (pthread_cond_timedwait(&condition, &mutex, &then) != ETIMEDOUT) return NULL;
    }
    if (IS("timerfd")) {
        int fd = timerfd_create(CLOCK_MONOTONIC, 0);
        timerfd_settime(fd, 0, &(struct itimerspec){.it_value = {30}}, NULL);
        read(fd, &then, 8);
    }
    dprintf(client, "ring\n");
    return NULL;
}

static void *linger(void *unused)
{
    for (volatile int i = 0; i < 200000; i++) {}
    return "lingered";
}

static void *spin(void *unused) { for (;;) {} }

/* Uses a temporary folder and a file in it by the names that it was given. */
static int use_temporaries(const char *parent)
{
    char folder[600], file[700];
    sprintf(folder, "%s/puppetXXXXXX", parent);
    if (!mkdtemp(folder)) return -1;
    sprintf(file, "%s/XXXXXX", folder);
    if (mkstemp(file) < 0 || lstat(file, &(struct stat){0}) || !realpath(file, NULL)) return -1;
    return -(statvfs(folder, &(struct statvfs){0}) || unlink(file) || chdir(folder) || !tmpfile());
}

static long obey(const char *verb, char *noun)
{
    long number = 0;
    struct sockaddr_un local = {AF_UNIX};
    struct sockaddr_in remote = address_of("127.0.0.1", atoi(noun));
    strncpy(local.sun_path, noun, sizeof local.sun_path - 1);
    if (IS("time")) return time(NULL);
    if (IS("hangups")) return hangups;
    if (IS("processors")) return sysconf(_SC_NPROCESSORS_ONLN);
    if (IS("random")) return getrandom(&number, 4, 0), number;
    if (IS("later")) return pthread_create(&(pthread_t){0}, NULL, ring_later, strdup(noun));
    if (IS("timer")) {
        timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK);
        return timerfd_settime(timer, 0, &(struct itimerspec){{10}, {10}}, NULL);
    }
    if (IS("ticks")) return read(timer, &number, 8) < 0 ? -1 : number;
    if (IS("allocate")) return malloc(atol(noun)) ? 0 : -1;
    if (IS("reserve")) {
        size_t size = atol(noun);
        if (!malloc(size) || !calloc(size, 1) || !realloc(malloc(1), size)) return -1;
        fscanf(fopen("/proc/self/statm", "r"), "%*ld %ld", &number);
        return number * getpagesize();
    }
    if (IS("create")) return open(noun, O_WRONLY | O_CREAT | O_TRUNC, 0600) < 0 ? -1 : 0;
    if (IS("append")) return fopen(noun, "a") ? 0 : -1;
    if (IS("create-directly")) return syscall(SYS_openat, AT_FDCWD, noun, O_WRONLY | O_CREAT, 0600) < 0 ? -1 : 0;
    if (IS("remove")) return unlink(noun);
    if (IS("move")) return rename(noun, "moved");
    if (IS("link")) return symlink(noun, "link");
    if (IS("mkdir")) return mkdir(noun, 0700);
    if (IS("exists")) return stat(noun, &(struct stat){0});
    if (IS("temporaries")) return use_temporaries(noun);
    if (IS("log")) return dprintf(open(noun, O_WRONLY | O_TRUNC), "opened\n") < 0 ? -1 : 0;
    if (IS("log-stream")) return dprintf(fileno(fopen(noun, "w")), "streamed\n") < 0 ? -1 : 0;
    if (IS("raise-limit")) return setrlimit(RLIMIT_NOFILE, &(struct rlimit){1 << 16, 1 << 16});
    if (IS("limit")) return sysconf(_SC_OPEN_MAX);
    if (IS("exit-beside")) pthread_create(&(pthread_t){0}, NULL, *noun ? spin : linger, NULL), exit(0);
    if (IS("load")) return dlopen(noun, RTLD_NOW) ? 0 : (errno = ENOEXEC, -1);
    if (IS("dial")) return connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&remote, sizeof remote);
    if (IS("dial-file")) return connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&local, sizeof local);
    if (IS("bind-file")) return bind(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&local, sizeof local);
    if (IS("write-to")) return write(atoi(noun), "x", 1) < 0 ? -1 : 0;
    if (IS("signal")) return kill(atoi(noun), SIGTERM);
    if (IS("datagram")) return socket(AF_INET, SOCK_DGRAM, 0) < 0 ? -1 : 0;
    if (IS("resolve")) return getaddrinfo(noun, NULL, NULL, &(struct addrinfo *){0}) ? (errno = ENOENT, -1) : 0;
    if (IS("real-address")) {
        syscall(SYS_getsockname, listener, &remote, &(socklen_t){sizeof remote});
        return ntohl(remote.sin_addr.s_addr);
    }
    if (IS("fork")) {
        /* The parent goes on once the child has settled, whichever the kernel runs first. */
        int settled[2];
        pipe(settled);
        if (fork()) {
            close(settled[1]);
            read(settled[0], &(char){0}, 1);
            return close(settled[0]);
        }
        setsid();
        signal(SIGTERM, SIG_IGN);
        for (int i = 0; i < 10; i++) linger(NULL);
        close(settled[1]);
        for (;;) poll(NULL, 0, -1);
    }
    for (int i = 0; IS("chatter") && i < atoi(noun); i++) write(client, ".", 1);
    if (IS("gush")) write(client, (char[1 << 15]){'x'}, 1 << 15);
    if (IS("crash")) *(volatile int *)number = 1;
    if (IS("overflow")) ((volatile char *)malloc(8))[8] = 1;
    if (IS("stale")) {
        const char *volatile *block = malloc(64);
        block[4] = "";
        free((void *)block);
        return *block[4];
    }
    if (IS("corrupt")) atexit(corrupt_heap);
    if (IS("killed")) raise(SIGKILL);
    if (IS("quit")) _exit(3);
    if (IS("deaf")) signal(SIGTERM, SIG_IGN);
    while (IS("spin")) {}
    while (IS("hang")) syscall(SYS_pause);
    while (IS("flood")) write(2, (char[1 << 16]){'x'}, 1 << 16);
    return 0;
}

static int serve(int fd)
{
    char line[512] = "", noun[512] = "", verb[512] = "", answer[64];
    ssize_t size = read(fd, line, sizeof line - 1);
    if (size < 0 && errno == EAGAIN) return fd;
    if (size <= 0) return close(fd), -1;
    sscanf(line, "%s %s", verb, noun);
    long result = obey(verb, noun);
    if (result < 0) sprintf(answer, "%s\n", strerrorname_np(errno));
    else sprintf(answer, result ? "%ld\n" : "ok\n", result);
    write(fd, answer, strlen(answer));
    return fd;
}

static void *serve_until_closed(void *unused)
{
    for (int fd = client; serve(fd) >= 0;) {}
    return NULL;
}

static int wait_for(const char *verb, int fd)
{
    if (IS("poll")) return poll(&(struct pollfd){fd, POLLIN}, 1, 1000) > 0;
    if (IS("select")) {
        fd_set set = {0};
        FD_SET(fd, &set);
        return select(fd + 1, &set, NULL, NULL, NULL) > 0;
    }
    if (IS("epoll")) {
        struct epoll_event event = {EPOLLIN};
        int epoll = epoll_create1(0);
        epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event);
        int ready = epoll_wait(epoll, &event, 1, 100);
        return close(epoll), ready > 0;
    }
    if (IS("sleeping")) fcntl(fd, F_SETFL, O_NONBLOCK), usleep(10000);
    return 1;
}

static void *run(void *way)
{
    const char *verb = way;
    while (!stopping) {
        if (client < 0 || IS("thread-each")) {
            int taken = wait_for(verb, listener) ? accept(listener, NULL, NULL) : -1;
            if (taken < 0) continue;
            client = taken;
            if (IS("thread-each")) pthread_create(&(pthread_t){0}, NULL, serve_until_closed, NULL);
        } else if (wait_for(verb, client)) {
            client = serve(client);
        }
    }
    return NULL;
}

__attribute__((constructor)) static void before_main(void)
{
    if (getenv("OPEN_EARLY")) listener = listen_on(10000);
}

int main(int count, char **arguments)
{
    const char *verb = count > 2 ? arguments[2] : "";
    if (IS("daemon") && (fork() || (setsid(), fork()))) return 0;
    if (IS("daemon")) closefrom(3);
    if (IS("control-port")) listen_on(7);
    if (!IS("no-handlers")) {
        sigaction(SIGTERM, &(struct sigaction){.sa_handler = on_signal}, NULL);
        sigaction(SIGHUP, &(struct sigaction){.sa_handler = on_signal}, NULL);
    }
    if (IS("deaf")) signal(SIGTERM, SIG_IGN);
    if (count < 2 || (!listener && (listener = listen_on(10000)) < 0)) return 1;
    if (strcmp(arguments[1], "worker")) return run(arguments[1]), 0;
    pthread_t worker;
    pthread_create(&worker, NULL, run, "epoll");
    return pthread_join(worker, NULL);
}
