/* Reading, writing and closing: notices progress, and makes stalled connections fill up.
 *
 * A stalled connection is choked here and not by small kernel buffers, because a full receive
 * buffer drops segments, and what happens next depends on a retransmission timer. */
#include "runtime.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/uio.h>

/* What a connection still takes after the player stops reading. */
#define STALLED_ROOM 4096

static Stream streams[SERVER_DESCRIPTORS];

Stream *stream(int fd)
{
    static Stream none;
    if (fd >= 0 && fd < (int)LENGTH(streams)) return &streams[fd];
    none = (Stream){0};
    return &none;
}

int track(int fd, int kind)
{
    if (fd >= (int)LENGTH(streams)) unrepeatable = true;
    *stream(fd) = (Stream){.kind = kind};
    return fd;
}

bool is_choked(int fd) { return stream(fd)->stalled && !stream(fd)->room; }

bool is_readable(int fd) { return REAL(poll)(&(struct pollfd){fd, POLLIN, 0}, 1, 0) > 0; }

/* Servers do not switch back, so the kernel is asked only until it says no. */
static bool blocks(int fd)
{
    Stream *s = stream(fd);
    return !s->nonblocking && !(s->nonblocking = !!(fcntl(fd, F_GETFL) & O_NONBLOCK));
}

/* A call that is about to block needs the conductor. True if it also has a time-out. */
bool begin_receiving(int fd, int flags)
{
    int kind = stream(fd)->kind;
    if ((kind != CONNECTED && kind != LISTENING) || flags & MSG_DONTWAIT) return false;
    awaits_sockets = true;
    if (!blocks(fd) || (!(flags & MSG_WAITALL) && is_readable(fd)) || !conduct()) return false;
    struct timeval limit = {0};
    getsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, &(socklen_t){sizeof limit});
    int64_t length = limit.tv_sec * NANOSECONDS + limit.tv_usec * 1000;
    if (length) set_deadline(board->elapsed_ns + length, NULL);
    return length;
}

ssize_t end_receiving(bool timed, ssize_t result)
{
    return timed && clear_deadline() && result < 0 ? fail_with(EAGAIN) : result;
}

static int control(int epoll, int operation, int fd, struct epoll_event event)
{
    if (is_choked(fd)) event.events &= ~EPOLLOUT;
    return REAL(epoll_ctl)(epoll, operation, fd, &event);
}

static void register_again(int fd)
{
    if (stream(fd)->epoll) control(stream(fd)->epoll, EPOLL_CTL_MOD, fd, stream(fd)->event);
}

void stall(uint32_t connection, bool stalled)
{
    for (int fd = 0; fd < (int)LENGTH(streams); fd++) {
        if (streams[fd].kind != CONNECTED || streams[fd].connection != connection) continue;
        if (blocks(fd)) continue; /* its writes could not report that it is full */
        bool was_choked = is_choked(fd);
        streams[fd].stalled = stalled;
        streams[fd].room = STALLED_ROOM;
        if (was_choked) register_again(fd);
    }
}

EXPORT int epoll_create(int size) { return track(REAL(epoll_create)(size), EPOLL); }
EXPORT int epoll_create1(int flags) { return track(REAL(epoll_create1)(flags), EPOLL); }

EXPORT int epoll_ctl(int epoll, int operation, int fd, struct epoll_event *event)
{
    struct epoll_event wanted = operation == EPOLL_CTL_DEL ? (struct epoll_event){0} : *event;
    if (control(epoll, operation, fd, wanted)) return -1;
    Stream *s = stream(fd);
    if (s->epoll && s->epoll != epoll) unrepeatable = true;
    s->epoll = operation == EPOLL_CTL_DEL ? 0 : epoll;
    s->event = wanted;
    return 0;
}

EXPORT int close(int fd)
{
    if (board && fd >= SERVER_DESCRIPTORS && fd < DESCRIPTOR_FIRST_FREE) return fail_with(EBADF);
    Stream *s = stream(fd);
    if (s->kind == CONNECTED) {
        /* A reset leaves no port in TIME_WAIT, but would discard what is not yet sent. */
        int unsent, error = errno;
        if (s->family != AF_UNIX && !ioctl(fd, SIOCOUTQNSD, &unsent) && !unsent)
            setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
        errno = error;
        progressed = true;
    } else if (s->kind == LISTENING || s->kind == BOUND) {
        /* A snapshot may hold a copy of it, which would keep it registered. */
        if (s->epoll && stream(s->epoll)->kind == EPOLL)
            REAL(epoll_ctl)(s->epoll, EPOLL_CTL_DEL, fd, NULL);
        forget_address(fd);
    }
    *s = (Stream){0};
    return REAL(close)(fd);
}

/* A daemon closes everything, which must leave out the runtime's own. */
EXPORT void closefrom(int first)
{
    for (int fd = first; fd < SERVER_DESCRIPTORS; fd++) close(fd);
}

static ssize_t received(int fd, ssize_t size)
{
    if (size > 0 && stream(fd)->kind == CONNECTED) progressed = true;
    return size;
}

#define RECEIVE(fd, flags, call) \
    ({ bool timed = begin_receiving(fd, flags); received(fd, end_receiving(timed, call)); })

static ssize_t sent(int fd, ssize_t size)
{
    Stream *s = stream(fd);
    if (size > 0 && s->stalled && !(s->room -= size)) register_again(fd);
    return received(fd, size);
}

static size_t what_fits(int fd, size_t size)
{
    Stream *s = stream(fd);
    return s->stalled && size > s->room ? s->room : size;
}

EXPORT ssize_t read(int fd, void *buffer, size_t size)
{
    if (stream(fd)->kind != RANDOM) return RECEIVE(fd, 0, REAL(read)(fd, buffer, size));
    fill_randomly(buffer, size, CALLER);
    return size;
}

EXPORT ssize_t __read_chk(int fd, void *buffer, size_t size, size_t room)
{
    if (size > room) abort();
    return read(fd, buffer, size);
}

EXPORT ssize_t readv(int fd, const struct iovec *parts, int count)
{
    return RECEIVE(fd, 0, REAL(readv)(fd, parts, count));
}

EXPORT ssize_t recv(int fd, void *buffer, size_t size, int flags)
{
    return RECEIVE(fd, flags, REAL(recv)(fd, buffer, size, flags));
}

EXPORT ssize_t __recv_chk(int fd, void *buffer, size_t size, size_t room, int flags)
{
    if (size > room) abort();
    return recv(fd, buffer, size, flags);
}

EXPORT ssize_t recvfrom(int fd, void *buffer, size_t size, int flags, __SOCKADDR_ARG from,
                        socklen_t *length)
{
    return RECEIVE(fd, flags, REAL(recvfrom)(fd, buffer, size, flags, from, length));
}

EXPORT ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
    return RECEIVE(fd, flags, REAL(recvmsg)(fd, message, flags));
}

EXPORT ssize_t write(int fd, const void *data, size_t size)
{
    if (is_choked(fd)) return fail_with(EAGAIN);
    return sent(fd, REAL(write)(fd, data, what_fits(fd, size)));
}

EXPORT ssize_t send(int fd, const void *data, size_t size, int flags)
{
    if (is_choked(fd)) return fail_with(EAGAIN);
    return sent(fd, REAL(send)(fd, data, what_fits(fd, size), flags));
}

/* An address here would go round connect(). */
EXPORT ssize_t sendto(int fd, const void *data, size_t size, int flags, __CONST_SOCKADDR_ARG to,
                      socklen_t length)
{
    return send(fd, data, size, flags);
}

static ssize_t send_first_part(int fd, const struct iovec *parts, size_t count, int flags)
{
    for (size_t i = 0; i < count; i++)
        if (parts[i].iov_len) return send(fd, parts[i].iov_base, parts[i].iov_len, flags);
    return 0;
}

EXPORT ssize_t writev(int fd, const struct iovec *parts, int count)
{
    if (stream(fd)->stalled) return send_first_part(fd, parts, count, 0);
    return sent(fd, REAL(writev)(fd, parts, count));
}

EXPORT ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    if (stream(fd)->stalled)
        return send_first_part(fd, message->msg_iov, message->msg_iovlen, flags);
    struct msghdr unaddressed = *message;
    unaddressed.msg_name = NULL;
    unaddressed.msg_namelen = 0;
    return sent(fd, REAL(sendmsg)(fd, &unaddressed, flags));
}
