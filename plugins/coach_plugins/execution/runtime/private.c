/* A private /tmp, /run and /var, inside the scratch folder.
 *
 * Servers keep lock files, pid files, logs and control sockets at fixed places there, and many
 * will not start without them. Reads find the private file first, and else the machine's own. */
#include "runtime.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#define PRIVATE_FOLDER "private"

static const char *const shared_folders[] = {
    "/tmp/", "/run/", "/var/cache/", "/var/lib/", "/var/lock/", "/var/log/", "/var/run/", "/var/tmp/",
};

static bool exists(const char *path) { return !syscall(SYS_faccessat, AT_FDCWD, path, F_OK); }

static const char *within_shared_folder(const char *path)
{
    for (size_t i = 0; i < LENGTH(shared_folders); i++) {
        size_t length = strlen(shared_folders[i]);
        if (!strncmp(path, shared_folders[i], length)) return path + length;
    }
    return NULL;
}

const char *diverted(const char *path, bool writes, char *buffer)
{
    if (!board || !path || *path != '/' || !(writes || board->wrote)) return path;
    const char *rest = within_shared_folder(path);
    if (!rest || strstr(path, "..") || in_scratch(path)) return path;
    if (!strncmp(path, board->coverage_folder, strlen(board->coverage_folder))) return path;
    if (snprintf(buffer, PATH_MAX, "%s/" PRIVATE_FOLDER "%s", board->scratch, path) >= PATH_MAX)
        return path;
    int error = errno;
    /* A package makes its server's own folder there, such as /var/log/NAME. It is always there. */
    if (writes && strchr(rest, '/') == strrchr(rest, '/')) {
        for (char *slash = buffer + strlen(board->scratch); (slash = strchr(slash + 1, '/'));) {
            *slash = 0;
            syscall(SYS_mkdirat, AT_FDCWD, buffer, 0755);
            *slash = '/';
        }
    }
    char *name = strrchr(buffer, '/');
    if (writes) *name = 0;
    bool found = exists(buffer);
    *name = '/';
    errno = error;
    return found ? buffer : path;
}

EXPORT DIR *opendir(const char *path)
{
    DIR *folder = REAL(opendir)(DIVERTED(path, false));
    if (!folder || may_read(dirfd(folder))) return folder;
    closedir(folder);
    errno = EACCES;
    return NULL;
}

EXPORT int stat(const char *path, struct stat *status)
{
    return fstatat(AT_FDCWD, DIVERTED(path, false), status, 0);
}

EXPORT int lstat(const char *path, struct stat *status)
{
    return fstatat(AT_FDCWD, DIVERTED(path, false), status, AT_SYMLINK_NOFOLLOW);
}

EXPORT int statvfs(const char *path, struct statvfs *status)
{
    return REAL(statvfs)(DIVERTED(path, false), status);
}

/* Not through REAL, which may find an old version that refuses to allocate the result. */
EXPORT char *realpath(const char *path, char *buffer)
{
    char *found = canonicalize_file_name(DIVERTED(path, false));
    if (!found || !buffer) return found;
    snprintf(buffer, PATH_MAX, "%s", found);
    free(found);
    return buffer;
}

/* Copies the chosen name back into the server's own pattern, with which `real` ends. */
static void tell_name(char *pattern, const char *real)
{
    memmove(pattern, real + strlen(real) - strlen(pattern), strlen(pattern));
}

EXPORT int mkostemps(char *pattern, int suffix_length, int flags)
{
    char *real = (char *)DIVERTED(pattern, true);
    int fd = may_write(AT_FDCWD, real) ? REAL(mkostemps)(real, suffix_length, flags) : -1;
    tell_name(pattern, real);
    return fd;
}

EXPORT int mkstemps(char *pattern, int suffix_length) { return mkostemps(pattern, suffix_length, 0); }
EXPORT int mkostemp(char *pattern, int flags) { return mkostemps(pattern, 0, flags); }
EXPORT int mkstemp(char *pattern) { return mkostemps(pattern, 0, 0); }

EXPORT char *mkdtemp(char *pattern)
{
    char *real = (char *)DIVERTED(pattern, true);
    if (!may_write(AT_FDCWD, real) || !REAL(mkdtemp)(real)) return NULL;
    tell_name(pattern, real);
    return pattern;
}

EXPORT FILE *tmpfile(void) { return fdopen(memfd_create("tmpfile", 0), "w+"); }

ALSO_AS(stat64, stat) ALSO_AS(lstat64, lstat) ALSO_AS(statvfs64, statvfs) ALSO_AS(tmpfile64, tmpfile)
ALSO_AS(mkstemp64, mkstemp) ALSO_AS(mkostemp64, mkostemp)
ALSO_AS(mkstemps64, mkstemps) ALSO_AS(mkostemps64, mkostemps)
