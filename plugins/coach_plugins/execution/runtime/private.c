/* A private /tmp, /run and /var, inside the scratch folder.
 *
 * Servers keep lock files, pid files, logs and control sockets at fixed places there, and many
 * will not start without them. Reads find the private file first, and else the machine's own. */
#include "runtime.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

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

EXPORT int stat64(const char *path, struct stat64 *status) { return stat(path, (void *)status); }
