"""What the C library and OpenSSL do, as far as the analyses care."""

import errno
import re

from coach_plugins.gimple.spans import NATURAL, POINTER, POSITIVE, ZERO, Span
from coverage_coach import Source


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


ALLOCATORS = _names("malloc calloc realloc reallocarray strdup strndup")
COMPARISONS = _names("strcmp strncmp strcasecmp strncasecmp memcmp bcmp")
#: These return a copy of their first argument's text, or a part of it.
TEXT_PARTS = _names(
    "strdup strndup realloc strchr strrchr strstr strcasestr strpbrk memchr memmem "
    "strtok strtok_r strsep basename"
)
#: These cannot fail: the result follows from the arguments.
PURE = (
    COMPARISONS
    | (TEXT_PARTS - ALLOCATORS)
    | _names(
        "strlen strnlen strspn strcspn atoi atol atoll atof strtol strtoul strtoll strtoull strtod "
        "sscanf snprintf vsnprintf sprintf toupper tolower htons htonl ntohs ntohl bswap16 bswap32 "
        "bswap64 abs labs exp inet_pton isalpha isdigit isalnum isspace isupper islower isprint "
        "isxdigit expect popcount difftime mktime floor ceil pow fabs llabs strcoll fnmatch"
    )
)
#: Their results depend on nothing that a scenario sets.
STEADY = _names(
    "getpid getuid geteuid getgid getegid umask fileno malloc_usable_size rand random strerror "
    "gai_strerror dlerror feof ferror __ctype_b_loc __errno_location"
)
#: These call back no function of the program's.
SELF_CONTAINED = (
    PURE | STEADY | ALLOCATORS | _names("free memset memcpy memmove strcpy strncpy time close")
)
CLOCKS = _names("time clock times")
CLOCK_FIELDS = _names("tv_sec tv_nsec tv_usec tm_sec tm_min tm_hour tm_wday tm_mday tm_yday tm_mon")
#: The fields in which poll and epoll say what a socket is ready for.
READINESS_FIELDS = _names("epoll_event.events pollfd.revents")
READABLE = 1
#: The structs that the library fills in, even where the program writes some of their fields too.
FILLED_STRUCTS = re.compile(
    r"(addrinfo|sockaddr\w*|stat|passwd|group|dirent|ifaddrs|tm|rlimit)[.:]"
)
VARIABLES = _names("getenv secure_getenv")
FLAG_PARSERS = _names("getopt getopt_long getopt_long_only")
SIGNAL_SETTERS = _names("signal sigaction __sysv_signal")
ACCEPTORS = _names("accept accept4")
SOCKET_READS = _names("read recv recvfrom recvmsg readv SSL_read")
SOCKET_WRITES = _names("write send sendto sendmsg writev SSL_write")
#: What the other end of a socket can bring about.
SOCKET_ERRORS = (errno.EAGAIN, errno.ECONNRESET, errno.EPIPE)
#: These succeed by returning as many items as they were asked for.
ITEM_COUNTERS = _names("fread fwrite")
#: These succeed only if their first argument names something that is there.
FILE_TESTS = _names("access stat stat64 lstat lstat64 opendir")
FILE_READS = _names("fgets fread getline getdelim fgetc getc fscanf readdir")

#: The argument that each function fills, and the arguments that it fills it from.
COPIES = {
    **dict.fromkeys(_names("memcpy memmove strcpy strncpy strcat strncat"), (0, slice(1, 2))),
    **dict.fromkeys(_names("snprintf sprintf vsnprintf"), (0, slice(2, None))),
    "sscanf": (2, slice(0, 1)),
    "strtok_r": (2, slice(0, 1)),
}
#: The argument that each function fills from outside the program.
FILLS = {
    **dict.fromkeys(_names("fgets fread getline getdelim"), (0, Source.FILE)),
    **dict.fromkeys(_names("read recv recvfrom SSL_read"), (1, Source.MESSAGE)),
    "fscanf": (2, Source.FILE),
}

_COUNTS = _names(
    "socket accept accept4 open openat dup fcntl fork epoll_create epoll_create1 epoll_wait "
    "epoll_pwait poll ppoll select pselect fprintf printf fputs ftell strftime setsid"
)
_OPENSSL = re.compile(r"[A-Z][A-Z0-9]+_|[di]2[di]_")
_TLS = re.compile(r"SSL_|TLS_|X509|OCSP_|ENGINE_")


def facility(name: str) -> Source | None:
    """The facility that has to be switched on for a server to make this call at all."""
    if name in ("dlopen", "dlsym"):
        return Source.MODULE
    if name == "connect":
        return Source.PEER
    return Source.TLS if _TLS.match(name) else None


def outcomes(name: str, returns_pointer: bool) -> tuple[Span, tuple[Span, ...]]:
    """What a function returns when it succeeds, and when it fails."""
    if returns_pointer:
        return POINTER, (ZERO,)
    if name in ITEM_COUNTERS:
        return POSITIVE, (ZERO,)
    if name in SOCKET_READS | SOCKET_WRITES:
        return NATURAL if name in SOCKET_READS else POSITIVE, ((-1, -1),)
    if _OPENSSL.match(name):
        return (1, 1), (ZERO, (-1, -1))
    return NATURAL if name in _COUNTS else ZERO, ((-1, -1),)
