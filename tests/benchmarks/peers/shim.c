/* Linked into the broker with --wrap, so that AFL++ needs no socket: each forked run has one
 * client, which sends the test case and then half-closes. */

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

__AFL_FUZZ_INIT();

extern int run; /* The condition of the broker's main loop. */

static int listener = -1, client = -1, accepted;
static struct epoll_event listener_event, client_event;
static const unsigned char *unread;
static size_t unread_size;

ssize_t __real_read(int, void *, size_t);
int __real_close(int);

/* OpenSSL's exit handlers cost time and run none of the broker's code. */
static void skip_exit_handlers(void) { _exit(0); }

int __wrap_epoll_wait(int epoll, struct epoll_event *events, int capacity, int timeout)
{
    if (client >= 0) {
        events[0] = client_event;
        return 1;
    }
    client = open("/dev/null", O_RDWR);
    atexit(skip_exit_handlers);
    __AFL_INIT();
    unread = __AFL_FUZZ_TESTCASE_BUF;
    unread_size = __AFL_FUZZ_TESTCASE_LEN;
    events[0] = listener_event;
    return 1;
}

int __wrap_epoll_ctl(int epoll, int operation, int fd, struct epoll_event *event)
{
    if (operation != EPOLL_CTL_DEL && (fd == client || fd == listener))
        *(fd == client ? &client_event : &listener_event) = *event;
    return 0;
}

int __wrap_accept(int fd, struct sockaddr *address, socklen_t *size)
{
    if (!accepted++)
        return client;
    errno = EAGAIN;
    return -1;
}

int __wrap_getpeername(int fd, struct sockaddr *address, socklen_t *size)
{
    struct sockaddr_in peer = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    memcpy(address, &peer, *size = sizeof peer);
    return 0;
}

ssize_t __wrap_read(int fd, void *buffer, size_t size)
{
    if (fd != client)
        return __real_read(fd, buffer, size);
    if (size > unread_size)
        size = unread_size;
    memcpy(buffer, unread, size);
    unread += size;
    unread_size -= size;
    return size;
}

int __wrap_close(int fd)
{
    if (fd != client)
        return __real_close(fd);
    run = 0;
    return 0;
}

int __wrap_listen(int fd, int backlog)
{
    listener = fd;
    return 0;
}

/* Nobody plays the peer of a bridge. */
int __wrap_connect(int fd, const struct sockaddr *address, socklen_t size)
{
    errno = ECONNREFUSED;
    return -1;
}

ssize_t __wrap_send(int fd, const void *buffer, size_t size, int flags) { return size; }
int __wrap_bind(int fd, const struct sockaddr *address, socklen_t size) { return 0; }
int __wrap_sigprocmask(int how, const sigset_t *set, sigset_t *old) { return 0; }
