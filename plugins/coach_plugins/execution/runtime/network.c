/* Virtual addresses. Whatever the server names, it gets a free port on the IPv4 loopback.
 *
 * IPv6 sockets use the mapped form of that address, so they work on hosts without ::1. */
#include "runtime.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

/* The server sees its clients come from consecutive ports, the same in every play. */
#define FIRST_CLIENT_PORT 40000

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
} Address;

/* What the server believes that it has bound. Free while `fd` is 0. */
static struct { int fd; bool both_families; Address address; } bound[LENGTH(board->listeners)];

static int port_of(const Address *a) { return ntohs(a->v4.sin_port); }

static socklen_t size_of(int family)
{
    return family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
}

static Address loopback(int family, int port, bool mapped)
{
    Address a = {.v6 = {.sin6_family = family, .sin6_port = htons(port)}};
    if (family == AF_INET) a.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    else if (!mapped) a.v6.sin6_addr = in6addr_loopback;
    else memcpy(a.v6.sin6_addr.s6_addr + 10, "\xff\xff\x7f\0\0\1", 6);
    return a;
}

static bool is_wildcard(const Address *a)
{
    return a->any.sa_family == AF_INET ? !a->v4.sin_addr.s_addr
                                       : IN6_IS_ADDR_UNSPECIFIED(&a->v6.sin6_addr);
}

static bool is_loopback(const Address *a)
{
    return a->any.sa_family == AF_INET ? ntohl(a->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET
                                       : IN6_IS_ADDR_LOOPBACK(&a->v6.sin6_addr);
}

/* The descriptor whose address overlaps this one, or 0. */
static int holder_of(const Address *a, bool both_families)
{
    for (size_t i = 0; port_of(a) && i < LENGTH(bound); i++) {
        const Address *b = &bound[i].address;
        if (!bound[i].fd || port_of(a) != port_of(b)) continue;
        bool overlap;
        if (a->any.sa_family != b->any.sa_family) overlap = both_families || bound[i].both_families;
        else if (is_wildcard(a) || is_wildcard(b)) overlap = true;
        else if (a->any.sa_family == AF_INET) overlap = a->v4.sin_addr.s_addr == b->v4.sin_addr.s_addr;
        else overlap = IN6_ARE_ADDR_EQUAL(&a->v6.sin6_addr, &b->v6.sin6_addr);
        if (overlap) return bound[i].fd;
    }
    return 0;
}

void forget_address(int fd)
{
    for (size_t i = 0; i < LENGTH(bound); i++)
        if (bound[i].fd == fd) bound[i].fd = 0;
    if (stream(fd)->kind == LISTENING) board->listeners[stream(fd)->listener] = (Listener){0};
}

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

/* Nothing may wait for a timer: neither Nagle's algorithm nor a pacing congestion control. */
static void prepare(int fd, int family)
{
    int error = errno;
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", 4);
    if (family == AF_INET6) set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    errno = error;
}

EXPORT int socket(int family, int type, int protocol)
{
    bool internet = family == AF_INET || family == AF_INET6;
    bool is_stream = (type & ~(SOCK_NONBLOCK | SOCK_CLOEXEC)) == SOCK_STREAM;
    if (board && family != AF_UNIX && !(internet && is_stream)) return fail_with(EACCES);
    int fd = track(REAL(socket)(family, type, protocol), UNCONNECTED);
    stream(fd)->family = family;
    return fd;
}

/* Copies the caller's address. False if it is too short, or of a family that we do not know. */
static bool take(Address *a, const struct sockaddr *given, socklen_t length)
{
    memset(a, 0, sizeof *a);
    memcpy(a, given, length < sizeof *a ? length : sizeof *a);
    a->local.sun_path[sizeof a->local.sun_path - 1] = 0;
    int family = a->any.sa_family;
    return family == AF_UNIX || ((family == AF_INET || family == AF_INET6) && length >= size_of(family));
}

/* False for an abstract name, which is shared with the rest of the machine, or one too long. */
static bool divert(Address *a, bool writes)
{
    const char *path = DIVERTED(a->local.sun_path, writes);
    if (!*path || strlen(path) >= sizeof a->local.sun_path) return false;
    memmove(a->local.sun_path, path, strlen(path) + 1);
    return true;
}

EXPORT int bind(int fd, __CONST_SOCKADDR_ARG given, socklen_t length)
{
    Address a;
    if (!take(&a, given.__sockaddr__, length)) return fail_with(EINVAL);
    int family = a.any.sa_family;
    if (family == AF_UNIX) {
        if (!divert(&a, true) || !may_write(AT_FDCWD, a.local.sun_path)) return fail_with(EACCES);
        if (REAL(bind)(fd, &a.any, sizeof a.local)) return -1;
    } else {
        int only_v6 = 1;
        if (family == AF_INET6 && is_wildcard(&a))
            getsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &only_v6, &(socklen_t){sizeof only_v6});
        int shares = 0;
        getsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &shares, &(socklen_t){sizeof shares});
        if (!shares && holder_of(&a, !only_v6)) return fail_with(EADDRINUSE);
        size_t free = 0;
        while (bound[free].fd)
            if (++free == LENGTH(bound)) return fail_with(ENOBUFS);
        prepare(fd, family);
        /* With these, the kernel could hand one free port to two sockets. */
        set_option(fd, SOL_SOCKET, SO_REUSEADDR, 0);
        if (shares) set_option(fd, SOL_SOCKET, SO_REUSEPORT, 0);
        Address real = loopback(family, 0, true);
        if (REAL(bind)(fd, &real.any, size_of(family))) return -1;
        bound[free].fd = fd;
        bound[free].both_families = !only_v6;
        bound[free].address = a;
        stream(fd)->port = port_of(&a);
    }
    stream(fd)->kind = BOUND;
    stream(fd)->family = family;
    return 0;
}

EXPORT int listen(int fd, int backlog)
{
    Stream *s = stream(fd);
    if (s->kind == LISTENING) return 0;
    /* The kernel would bind it to every interface. */
    if (s->kind != BOUND) return fail_with(EINVAL);
    if (board->listener_count == LENGTH(board->listeners)) return fail_with(ENOBUFS);
    Address real = {0};
    if (REAL(listen)(fd, backlog) || REAL(getsockname)(fd, &real.any, &(socklen_t){sizeof real}))
        return -1;
    if (!board->listener_count && !conducted) lead_from_this_thread();
    s->kind = LISTENING;
    s->listener = board->listener_count++;
    Listener *listener = &board->listeners[s->listener];
    *listener = (Listener){.port = s->family == AF_UNIX ? 0 : port_of(&real), .named_port = s->port};
    if (s->family == AF_UNIX)
        snprintf(listener->path, sizeof listener->path, "%.108s", real.local.sun_path);
    return 0;
}

static int connect_locally(int fd, Address *a)
{
    if (!divert(a, false) || !in_scratch(a->local.sun_path)) return fail_with(ECONNREFUSED);
    if (REAL(connect)(fd, &a->any, sizeof a->local)) return -1;
    for (int i = 0; i < board->listener_count; i++)
        board->listeners[i].connections += !strcmp(board->listeners[i].path, a->local.sun_path);
    stream(fd)->kind = CONNECTED;
    stream(fd)->connection = UINT32_MAX;
    return 0;
}

EXPORT int connect(int fd, __CONST_SOCKADDR_ARG given, socklen_t length)
{
    Address a;
    if (!take(&a, given.__sockaddr__, length)) return fail_with(EINVAL);
    int family = a.any.sa_family;
    if (family == AF_UNIX) return connect_locally(fd, &a);
    /* A refusal comes from a port on which nobody listens, so it arrives as a real one does. */
    int port = board->closed_port, *count = NULL;
    if (is_loopback(&a) || is_wildcard(&a)) {
        Stream *own = stream(holder_of(&a, false));
        if (port_of(&a) == PEER_PORT) {
            port = board->peer_port;
            count = &board->dials;
        } else if (own->kind == LISTENING) {
            port = board->listeners[own->listener].port;
            count = &board->listeners[own->listener].connections;
        }
    }
    prepare(fd, family);
    Address real = loopback(family, port, true);
    int result = REAL(connect)(fd, &real.any, size_of(family));
    Stream *s = stream(fd);
    if (s->kind != CONNECTED && (!result || errno == EINPROGRESS)) {
        forget_address(fd);
        s->kind = CONNECTED;
        s->port = port_of(&a);
        s->connection = count == &board->dials ? (uint32_t)DIALLED << 16 | *count : UINT32_MAX;
        if (count) ++*count;
    }
    return result;
}

/* Replaces the real address that the kernel wrote with the one that the server expects. */
static void disguise(int fd, struct sockaddr *address, socklen_t room, bool remote)
{
    Stream *s = stream(fd);
    if (!address || s->kind < BOUND || s->kind > CONNECTED || s->family == AF_UNIX) return;
    bool dialled = s->kind == CONNECTED && s->connection >> 16 >= DIALLED;
    int port = remote == dialled ? s->port : FIRST_CLIENT_PORT + (s->connection & 0x3fff);
    Address shown = loopback(s->family, port, false);
    memcpy(address, &shown, room < size_of(s->family) ? room : size_of(s->family));
}

EXPORT int accept4(int fd, __SOCKADDR_ARG address, socklen_t *length, int flags)
{
    socklen_t room = length ? *length : 0;
    bool timed = begin_receiving(fd, 0);
    int accepted = end_receiving(timed, REAL(accept4)(fd, address, length, flags));
    if (accepted < 0) return -1;
    Stream *listening = stream(fd), *s = stream(track(accepted, CONNECTED));
    s->family = listening->family;
    s->port = listening->port;
    s->connection = listening->listener << 16 | (listening->connection++ & 0xffff);
    disguise(accepted, address.__sockaddr__, room, true);
    progressed = true;
    return accepted;
}

EXPORT int accept(int fd, __SOCKADDR_ARG address, socklen_t *length)
{
    return accept4(fd, address, length, 0);
}

EXPORT int getsockname(int fd, __SOCKADDR_ARG address, socklen_t *length)
{
    socklen_t room = *length;
    if (REAL(getsockname)(fd, address, length)) return -1;
    disguise(fd, address.__sockaddr__, room, false);
    return 0;
}

EXPORT int getpeername(int fd, __SOCKADDR_ARG address, socklen_t *length)
{
    socklen_t room = *length;
    if (REAL(getpeername)(fd, address, length)) return -1;
    disguise(fd, address.__sockaddr__, room, true);
    return 0;
}
