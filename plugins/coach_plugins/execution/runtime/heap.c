/* The server's own allocations, made the same in every process.
 *
 * malloc_usable_size depends on which free chunk happened to be at hand, and servers feed it into
 * statistics and memory limits. For one that imports it, each block ends with the size that was
 * asked for, and that is the answer. The allocator itself stays the C library's. */
#include "runtime.h"

#include <malloc.h>
#include <sys/mman.h>

/* From this size on, handing pages back to the kernel beats writing zeros through the cache. */
#define LARGE (128 << 10)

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
    if (block) *label_of(block) = size ^ scramble(block);
    return block;
}

static size_t with_label(size_t size) { return size > PTRDIFF_MAX ? size : size + sizeof size; }

static void *own_malloc(size_t size) { return labelled(malloc(with_label(size)), size); }

static void *own_calloc(size_t count, size_t size)
{
    if (__builtin_mul_overflow(count, size, &size)) size = SIZE_MAX;
    if (size < LARGE) return labelled(calloc(1, with_label(size)), size);
    void *block = own_malloc(size);
    if (block) zero(block, size);
    return block;
}

static void *own_realloc(void *block, size_t size)
{
    return labelled(realloc(block, block && !size ? 0 : with_label(size)), size);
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
    if (!replace_import("malloc_usable_size", own_usable_size)) return;
    replace_import("malloc", own_malloc);
    replace_import("calloc", own_calloc);
    replace_import("realloc", own_realloc);
    replace_import("strdup", own_strdup);
}
