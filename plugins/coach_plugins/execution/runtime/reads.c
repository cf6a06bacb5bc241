/* With `Build.readable`, the server reads only there and in its own folders.
 *
 * A file is judged once it is open, by where it really lies, so links and ".." change nothing. */
#include "runtime.h"

#include <stdio.h>

/* One path on each line. A copy, because some servers write over their environment. */
static char readable[4 * PATH_MAX];

void confine_reads(void)
{
    const char *given = getenv("COACH_READABLE");
    if (given)
        snprintf(readable, sizeof readable, "%s\n%s\n%s", board->scratch, board->coverage_folder, given);
}

static bool lies_in(const char *path, const char *folder, size_t length)
{
    return !strncmp(path, folder, length) && (path[length] == '/' || !path[length]);
}

bool may_read(int fd)
{
    if (!*readable) return true;
    char name[32], path[PATH_MAX] = "";
    snprintf(name, sizeof name, "/proc/self/fd/%d", fd);
    if (readlink(name, path, sizeof path - 1) < 0) return false;
    for (const char *place = readable; *place;) {
        size_t length = strcspn(place, "\n");
        if (lies_in(path, place, length)) return true;
        place += length + (place[length] == '\n');
    }
    return lies_in(path, name, snprintf(name, sizeof name, "/proc/%d", getpid()));
}
