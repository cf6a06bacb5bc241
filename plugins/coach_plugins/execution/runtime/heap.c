/* The server's own allocations, made the same in every process.
 *
 * malloc_usable_size depends on which free chunk happened to be at hand, and servers feed it into
 * statistics and memory limits. For one that imports it, each block ends with the size that was
 * asked for, and that is the answer. The allocator itself stays the C library's.
 *
 * In a replay it overwrites new and freed blocks. A scenario that survives a use after free only by
 * the luck of one heap's layout would count here, and then crash on the user's own build. */
#include "runtime.h"

#include <malloc.h>
#include <sys/mman.h>

/* From this size on, handing pages back to the kernel beats writing zeros through the cache. */
#define LARGE (128 << 10)
#define SCRIBBLE 165

static bool labelling;

void zero(void *start, size_t size)
{
    if (size >= LARGE) {
        uintptr_t page = getpagesize(), from = (uintptr_t)start, to = from + size;
        uintptr_t first = (from + page - 1) & -page, last = to & -page;
        if (!madvise((void *)first, last - first, MADV_DONTNEED)) {
            memset(start, 0, first - from);
            start = (void *)last, size = to - last;
        }
    }
    memset(start, 0, size);
}

static size_t *label_of(void *block) { return (size_t *)((char *)block + malloc_usable_size(block)) - 1; }

/* The label is scrambled, so that another allocator's last word does not pass for one. */
static size_t scramble(void *block) { return mix(DOMAIN('h'), (uintptr_t)block); }

static void *labelled(void *block, size_t size)
{
    if (block && labelling) *label_of(block) = size ^ scramble(block);
    return block;
}

static size_t with_label(size_t size) { return size > PTRDIFF_MAX || !labelling ? size : size + sizeof size; }

/* A damaged length can ask for gigabytes, which cost nothing as long as nobody writes to them. */
static void *own_realloc(void *block, size_t size)
{
    bool spared = size >= LARGE && board->traits & TRAIT_SCRIBBLED;
    if (spared) mallopt(M_PERTURB, 0);
    block = block ? realloc(block, size ? with_label(size) : 0) : malloc(with_label(size));
    if (spared) mallopt(M_PERTURB, SCRIBBLE);
    return labelled(block, size);
}

static void *own_malloc(size_t size) { return own_realloc(NULL, size); }

static void *own_calloc(size_t count, size_t size)
{
    if (__builtin_mul_overflow(count, size, &size)) size = SIZE_MAX;
    if (size < LARGE) return labelled(calloc(1, with_label(size)), size);
    void *block = own_malloc(size);
    if (block) zero(block, size);
    return block;
}

static char *own_strdup(const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = own_malloc(size);
    return copy ? memcpy(copy, text, size) : NULL;
}

static size_t own_usable_size(void *block)
{
    size_t usable = malloc_usable_size(block);
    if (usable < sizeof usable) return usable;
    size_t asked = *label_of(block) ^ scramble(block);
    return asked < usable ? asked : usable;
}

void steady_heap(void)
{
    if (board->traits & (TRAIT_SANITIZED | TRAIT_INTERPRETED)) return;
    labelling = replace_import("malloc_usable_size", own_usable_size);
    if (board->traits & TRAIT_SCRIBBLED) mallopt(M_PERTURB, SCRIBBLE);
    else if (!labelling) return;
    replace_import("malloc", own_malloc);
    replace_import("calloc", own_calloc);
    replace_import("realloc", own_realloc);
    if (labelling) replace_import("strdup", own_strdup);
}
