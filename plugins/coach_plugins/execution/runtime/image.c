/* Where the main executable lies in memory, and its coverage counters. */
#include "runtime.h"

#include <link.h>

Image image;

static int read_headers(struct dl_phdr_info *object, size_t size, void *unused)
{
    image.base = object->dlpi_addr;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &object->dlpi_phdr[i];
        uintptr_t start = image.base + header->p_vaddr;
        Range range = {start, start + header->p_memsz};
        if (header->p_type == PT_DYNAMIC) image.dynamic = (void *)start;
        if (header->p_type == PT_GNU_RELRO) image.relro = range;
        if (header->p_type != PT_LOAD || header->p_flags & PF_W) continue;
        if (header->p_flags & PF_X) image.code = range;
        if (!image.read_only.end) image.read_only.start = range.start;
        image.read_only.end = range.end;
    }
    return 1; /* the executable comes first */
}

void find_image(void) { dl_iterate_phdr(read_headers, NULL); }

/* A daemon and its parent can exit at the same time. */
static void lock(void)
{
    while (__atomic_exchange_n(&board->harvest_lock, 1, __ATOMIC_ACQUIRE)) syscall(SYS_sched_yield);
}

void harvest(void)
{
    static bool done;
    if (done) return;
    done = true;
    lock();
    uint32_t first = board->counter_count, position = 0;
    Counter *next = board->counters + first;
    for (int i = 0; i < board->span_count; i++) {
        const uint64_t *counts = (uint64_t *)(image.read_only.start + board->spans[i].offset);
        uint32_t length = board->spans[i].count;
        if (length >= (size_t)(board->counters + LENGTH(board->counters) - next)) goto full;
        /* Without a branch: which counters are zero is beyond prediction. */
        for (uint32_t j = 0; j < length; j++) {
            uint64_t count = counts[j];
            *next = (Counter){position++, count > UINT32_MAX ? UINT32_MAX : count};
            next += count != 0;
        }
    }
    if (board->harvest_count == LENGTH(board->harvests)) goto full;
    board->counter_count = next - board->counters;
    board->harvests[board->harvest_count++] = (Rows){first, board->counter_count - first};
    __atomic_store_n(&board->harvest_lock, 0, __ATOMIC_RELEASE);
    return;
full:
    errno = ENOBUFS;
    board->harvest_lock = 0;
    give_up("collecting the counters of so many processes");
}
