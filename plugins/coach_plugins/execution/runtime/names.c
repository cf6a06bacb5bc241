/* Names of hosts and interfaces: the same on every machine, and never asked of a name server. */
#include "runtime.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <nss.h>
#include <stdio.h>
#include <strings.h>

#define HOST_NAME "coach"

EXPORT int gethostname(char *name, size_t size)
{
    if (size < sizeof HOST_NAME) return fail_with(ENAMETOOLONG);
    strcpy(name, HOST_NAME);
    return 0;
}

/* One block for each entry, which is what the C library's freeaddrinfo expects. */
static struct addrinfo *entry(int family, const void *host, int port, int type)
{
    struct addrinfo *info = calloc(1, sizeof *info + sizeof(struct sockaddr_in6));
    if (!info) return NULL;
    struct sockaddr_in *v4 = (void *)(info + 1);
    struct sockaddr_in6 *v6 = (void *)(info + 1);
    info->ai_family = v4->sin_family = family;
    info->ai_socktype = type ? type : SOCK_STREAM;
    info->ai_protocol = info->ai_socktype == SOCK_STREAM ? IPPROTO_TCP : 0;
    info->ai_addr = (void *)v4;
    info->ai_addrlen = family == AF_INET ? sizeof *v4 : sizeof *v6;
    v4->sin_port = htons(port);
    if (family == AF_INET) memcpy(&v4->sin_addr, host, sizeof v4->sin_addr);
    else memcpy(&v6->sin6_addr, host, sizeof v6->sin6_addr);
    return info;
}

EXPORT int getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                       struct addrinfo **result)
{
    struct addrinfo wanted = hints ? *hints : (struct addrinfo){0};
    if (!host && !service) return EAI_NONAME;
    if (wanted.ai_family && wanted.ai_family != AF_INET && wanted.ai_family != AF_INET6)
        return EAI_FAMILY;
    char *end = "";
    long port = service ? strtol(service, &end, 10) : 0;
    if (*end || port < 0) return EAI_SERVICE;

    struct in_addr v4 = {htonl(INADDR_LOOPBACK)};
    struct in6_addr v6 = in6addr_loopback;
    bool has_v4 = true, has_v6 = true;
    if (!host && wanted.ai_flags & AI_PASSIVE) {
        v4.s_addr = INADDR_ANY;
        v6 = in6addr_any;
    } else if (host && (wanted.ai_flags & AI_NUMERICHOST
                        || (strcasecmp(host, "localhost") && strcasecmp(host, HOST_NAME)))) {
        has_v4 = !strpbrk(host, " \t") && inet_aton(host, &v4);
        has_v6 = inet_pton(AF_INET6, host, &v6) == 1;
        if (!has_v4 && !has_v6) return EAI_NONAME;
    }
    has_v4 &= wanted.ai_family != AF_INET6;
    has_v6 &= wanted.ai_family != AF_INET;
    if (!has_v4 && !has_v6) return EAI_ADDRFAMILY;

    struct addrinfo **last = result;
    if (has_v4) {
        if (!(*last = entry(AF_INET, &v4, port, wanted.ai_socktype))) return EAI_MEMORY;
        last = &(*last)->ai_next;
    }
    if (has_v6) *last = entry(AF_INET6, &v6, port, wanted.ai_socktype);
    return *result ? 0 : EAI_MEMORY;
}

EXPORT int getaddrinfo_a(int mode, struct gaicb *requests[], int count, struct sigevent *event)
{
    for (int i = 0; i < count; i++) {
        struct gaicb *r = requests[i];
        if (r) r->__return = getaddrinfo(r->ar_name, r->ar_service, r->ar_request, &r->ar_result);
    }
    return 0;
}

EXPORT int getnameinfo(const struct sockaddr *address, socklen_t length, char *host,
                       socklen_t host_size, char *service, socklen_t service_size, int flags)
{
    return REAL(getnameinfo)(address, length, host, host_size, service, service_size,
                             flags | NI_NUMERICHOST);
}

/* The older calls may read /etc/hosts, and nothing else. */
#define FROM_FILES(type, function, parameters, ...) \
    EXPORT type function parameters \
    { \
        __nss_configure_lookup("hosts", "files"); \
        return REAL(function)(__VA_ARGS__); \
    }
#define INTO struct hostent *entry, char *buffer, size_t size, struct hostent **result, int *error

FROM_FILES(struct hostent *, gethostbyname, (const char *name), name)
FROM_FILES(struct hostent *, gethostbyname2, (const char *name, int family), name, family)
FROM_FILES(struct hostent *, gethostbyaddr, (const void *address, socklen_t length, int family),
           address, length, family)
FROM_FILES(int, gethostbyname_r, (const char *name, INTO), name, entry, buffer, size, result, error)
FROM_FILES(int, gethostbyname2_r, (const char *name, int family, INTO),
           name, family, entry, buffer, size, result, error)
FROM_FILES(int, gethostbyaddr_r, (const void *address, socklen_t length, int family, INTO),
           address, length, family, entry, buffer, size, result, error)

EXPORT int getifaddrs(struct ifaddrs **result)
{
    static struct sockaddr_in v4 = {.sin_family = AF_INET};
    static struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    static struct ifaddrs interfaces[2];
    v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    for (int i = 0; i < 2; i++) {
        interfaces[i] = (struct ifaddrs){
            .ifa_next = i ? NULL : &interfaces[1],
            .ifa_name = "lo",
            .ifa_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING,
            .ifa_addr = i ? (struct sockaddr *)&v6 : (struct sockaddr *)&v4,
        };
    }
    *result = interfaces;
    return 0;
}

EXPORT void freeifaddrs(struct ifaddrs *interfaces) {}
