/* Writes stay in the scratch folder, and only the adapter's modules are loaded.
 *
 * The C library's calls are checked by name, which works everywhere and tells the player when the
 * folder has changed. Landlock, where the kernel has it, stops whatever goes round them. */
#include "runtime.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>

/* From linux/landlock.h, which older systems lack. */
enum { CREATE_RULESET = 444, ADD_RULE, RESTRICT_SELF };
enum { WRITE_FILE = 1 << 1, REMOVE_OR_MAKE = 0x1ff << 4, REFER = 1 << 13, TRUNCATE = 1 << 14 };

static bool moved;

static void allow(int ruleset, const char *path, uint64_t access)
{
    struct __attribute__((packed)) { uint64_t access; int32_t fd; } rule = {access, open(path, O_PATH)};
    if (syscall(ADD_RULE, ruleset, 1, &rule, 0)) give_up("adding a Landlock rule");
    close(rule.fd);
}

void confine_files(void)
{
    confine_reads();
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    long version = syscall(CREATE_RULESET, NULL, 0, 1);
    /* Version 1 forbids every rename between folders; a foreign build's counters lie anywhere. */
    if (version < 2 || board->traits & TRAIT_FOREIGN) return;
    uint64_t on_files = WRITE_FILE | (version >= 3 ? TRUNCATE : 0);
    uint64_t handled = on_files | REMOVE_OR_MAKE | REFER;
    int ruleset = syscall(CREATE_RULESET, &handled, sizeof handled, 0);
    allow(ruleset, board->scratch, handled);
    allow(ruleset, board->coverage_folder, handled);
    allow(ruleset, "/dev/null", on_files);
    if (syscall(RESTRICT_SELF, ruleset, 0)) give_up("entering Landlock");
    close(ruleset);
}

/* The absolute form, without "." parts. Empty for a path with "..", which could lead anywhere
 * from behind the modules link. */
static const char *absolute(int folder, const char *path, char result[PATH_MAX])
{
    ssize_t size = 0;
    if (path[0] != '/' && folder == AT_FDCWD && !moved) {
        size = stpcpy(result, board->scratch) - result;
    } else if (path[0] != '/') {
        char link[32] = "/proc/self/cwd";
        if (folder != AT_FDCWD) snprintf(link, sizeof link, "/proc/self/fd/%d", folder);
        if ((size = readlink(link, result, PATH_MAX - 1)) < 0) return "";
    }
    for (size_t length; *path; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        if (!length || (length == 1 && *path == '.')) continue;
        if ((length == 2 && !strncmp(path, "..", 2)) || size + length + 2 > PATH_MAX) return "";
        result[size++] = '/';
        memcpy(result + size, path, length);
        size += length;
    }
    result[size] = 0;
    return result;
}

/* The rest of the path if it is the folder or lies in it, else NULL. */
static const char *beneath(const char *folder, const char *path)
{
    size_t length = strlen(folder);
    if (!path || strncmp(path, folder, length)) return NULL;
    return path[length] == '/' || !path[length] ? path + length : NULL;
}

static bool is_module(const char *full)
{
    return beneath("/" MODULES_FOLDER, beneath(board->scratch, full));
}

bool in_scratch(const char *path)
{
    char buffer[PATH_MAX];
    return beneath(board->scratch, absolute(AT_FDCWD, path, buffer));
}

static bool is_for_counters(const char *path)
{
    const char *ending = board && path ? strrchr(path, '.') : NULL;
    return ending && board->traits & TRAIT_FOREIGN
           && (!strcmp(ending, ".gcda") || !strcmp(ending, ".profraw"));
}

bool may_write(int folder, const char *path)
{
    if (!board || !path || !*path) return true; /* the real call reports it */
    char buffer[PATH_MAX];
    const char *full = absolute(folder, path, buffer), *inside = beneath(board->scratch, full);
    if (inside && *inside && !is_module(full)) return board->wrote = true;
    if (beneath(board->coverage_folder, full) || is_for_counters(path)) return true;
    errno = EACCES;
    return false;
}

static bool may_open(int folder, const char *path, bool writes)
{
    return !writes || (path && !strcmp(path, "/dev/null")) || may_write(folder, path);
}

/* Configs made for containers log to these. Opening one anew would also empty the log. */
static int standard_stream(const char *path)
{
    static const char *const names[] = {
        "/dev/stdout", "/dev/stderr", "/dev/fd/1", "/dev/fd/2", "/proc/self/fd/1", "/proc/self/fd/2",
    };
    for (size_t i = 0; board && path && *path == '/' && i < LENGTH(names); i++)
        if (!strcmp(path, names[i])) return STDOUT_FILENO + i % 2;
    return 0;
}

static int open_checked(int folder, const char *path, int flags, mode_t mode)
{
    if (standard_stream(path)) return track(dup(standard_stream(path)), UNTRACKED);
    bool writes = flags & (O_ACCMODE | O_CREAT | O_TRUNC);
    if (!is_for_counters(path)) path = DIVERTED(path, writes);
    if (!may_open(folder, path, writes)) return -1;
    int fd = REAL(openat)(folder, path, flags, mode);
    if (fd < 0) return fd;
    if (!may_read(fd)) return close(fd), fail_with(EACCES);
    bool random = !strcmp(path, "/dev/urandom") || !strcmp(path, "/dev/random");
    return track(fd, random ? RANDOM : UNTRACKED);
}

#define MODE_AFTER(flags) \
    ({ va_list rest; va_start(rest, flags); mode_t m = va_arg(rest, mode_t); va_end(rest); m; })

EXPORT int open(const char *path, int flags, ...)
{
    return open_checked(AT_FDCWD, path, flags, MODE_AFTER(flags));
}

EXPORT int openat(int folder, const char *path, int flags, ...)
{
    return open_checked(folder, path, flags, MODE_AFTER(flags));
}

EXPORT int creat(const char *path, mode_t mode)
{
    return open_checked(AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC, mode);
}

static FILE *if_readable(FILE *file)
{
    if (!file || may_read(fileno(file))) return file;
    fclose(file);
    errno = EACCES;
    return NULL;
}

EXPORT FILE *fopen(const char *path, const char *mode)
{
    if (standard_stream(path)) return fdopen(open(path, O_WRONLY), mode);
    bool writes = strpbrk(mode, "wa+");
    if (!is_for_counters(path)) path = DIVERTED(path, writes);
    return may_open(AT_FDCWD, path, writes) ? if_readable(REAL(fopen)(path, mode)) : NULL;
}

EXPORT FILE *freopen(const char *path, const char *mode, FILE *file)
{
    if (standard_stream(path)) return dup2(standard_stream(path), fileno(file)) < 0 ? NULL : file;
    bool writes = strpbrk(mode, "wa+");
    path = DIVERTED(path, writes);
    return may_open(AT_FDCWD, path, writes) ? if_readable(REAL(freopen)(path, mode, file)) : NULL;
}

#define GUARDED(function, parameters, allowed, ...) \
    EXPORT int function parameters { return (allowed) ? REAL(function)(__VA_ARGS__) : -1; }
#define AT(folder, path) may_write(folder, path = DIVERTED(path, true))
#define HERE(path) AT(AT_FDCWD, path)

/* libgcov makes the folders for its files once the server has exited. */
GUARDED(mkdir, (const char *path, mode_t mode),
        (exiting && board->traits & TRAIT_FOREIGN) || HERE(path), path, mode)
GUARDED(mkdirat, (int at, const char *path, mode_t mode), AT(at, path), at, path, mode)
GUARDED(mkfifo, (const char *path, mode_t mode), HERE(path), path, mode)
GUARDED(rmdir, (const char *path), HERE(path), path)
GUARDED(remove, (const char *path), HERE(path), path)
GUARDED(unlink, (const char *path), HERE(path), path)
GUARDED(unlinkat, (int at, const char *path, int flags), AT(at, path), at, path, flags)
GUARDED(truncate, (const char *path, off_t size), HERE(path), path, size)
GUARDED(chmod, (const char *path, mode_t mode), HERE(path), path, mode)
GUARDED(fchmodat, (int at, const char *path, mode_t mode, int flags), AT(at, path),
        at, path, mode, flags)
GUARDED(chown, (const char *path, uid_t user, gid_t group), HERE(path), path, user, group)
GUARDED(lchown, (const char *path, uid_t user, gid_t group), HERE(path), path, user, group)
GUARDED(fchownat, (int at, const char *path, uid_t user, gid_t group, int flags),
        AT(at, path), at, path, user, group, flags)
GUARDED(rename, (const char *old, const char *new), HERE(old) && HERE(new), old, new)
GUARDED(renameat, (int from, const char *old, int to, const char *new),
        AT(from, old) && AT(to, new), from, old, to, new)
GUARDED(renameat2, (int from, const char *old, int to, const char *new, unsigned flags),
        AT(from, old) && AT(to, new), from, old, to, new, flags)
/* A link to the outside would be a way out. */
GUARDED(link, (const char *old, const char *new), HERE(old) && HERE(new), old, new)
GUARDED(linkat, (int from, const char *old, int to, const char *new, int flags),
        AT(from, old) && AT(to, new), from, old, to, new, flags)
GUARDED(symlink, (const char *old, const char *new), HERE(old) && HERE(new), old, new)
GUARDED(symlinkat, (const char *old, int to, const char *new), HERE(old) && AT(to, new),
        old, to, new)
GUARDED(chdir, (const char *path), moved = unrepeatable = true, DIVERTED(path, false))
GUARDED(fchdir, (int folder), moved = unrepeatable = true, folder)

ALSO_AS(open64, open) ALSO_AS(__open_2, open) ALSO_AS(__open64_2, open)
ALSO_AS(openat64, openat) ALSO_AS(__openat_2, openat) ALSO_AS(__openat64_2, openat)
ALSO_AS(creat64, creat) ALSO_AS(fopen64, fopen) ALSO_AS(freopen64, freopen)
ALSO_AS(truncate64, truncate)

static bool may_load(const char *path)
{
    if (!board || !path) return true;
    char buffer[PATH_MAX];
    const char *full = strchr(path, '/') ? absolute(AT_FDCWD, path, buffer) : "";
    return is_module(full) || (board->traits & TRAIT_INTERPRETED && !beneath(board->scratch, full));
}

EXPORT void *dlopen(const char *path, int flags)
{
    /* A real failure, so that dlerror has something to say. */
    return REAL(dlopen)(may_load(path) ? path : "/dev/null/not-a-module-of-this-build", flags);
}
