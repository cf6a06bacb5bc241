/* What the parts of the runtime know of each other. board.h is generated from board.py. */
#pragma once

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "board.h"

#define EXPORT __attribute__((visibility("default")))
#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define CALLER ((uintptr_t)__builtin_return_address(0))
#define SERVER_DESCRIPTORS DESCRIPTOR_ORDERS
#define NANOSECONDS 1000000000LL

/* The definition that ours hides. The entries share a section so that a resident process can
 * resolve them all before its first snapshot, and not again in every play. */
typedef struct { const char *name; void *address; } Hidden;
void *resolve(Hidden *hidden);
#define REAL(function) ({ \
    static Hidden hidden __attribute__((section("coach_hidden"), aligned(16))) = {#function, 0}; \
    (__typeof__(&function))(hidden.address ? hidden.address : resolve(&hidden)); })

static inline int fail_with(int error) { errno = error; return -1; }

/* A first state that no value can cancel, which keeps different kinds of key apart. */
#define DOMAIN(letter) ((uint64_t)(letter) << 56)

static inline uint64_t mix(uint64_t state, uint64_t value)
{
    state = (state ^ value) * 0x9e3779b97f4a7c15;
    state = (state ^ state >> 32) * 0xd6e8feb86659fd93;
    return state ^ state >> 32;
}

/* process.c. Until `board` is set, as when a sanitizer starts up, every call passes through. */
extern Board *board;
extern bool harvesting, exiting;
_Noreturn void give_up(const char *what);
void resolve_all(void);
void begin_play(void);

/* image.c: the main executable */
typedef struct { uintptr_t start, end; } Range;
typedef struct {
    uintptr_t base;
    Range code, read_only, relro;
    const void *dynamic;
} Image;
extern Image image;
static inline bool within(Range range, uintptr_t address)
{
    return address >= range.start && address < range.end;
}
void find_image(void);
void harvest(void);

/* stack.c */
bool sample_again(void);
void record_stack(void);

/* lockstep.c */
extern bool progressed, served;
void report(uint8_t what);
uint8_t next_order(void);
void lead_from_this_thread(void);

/* streams.c: what we know of each of the server's descriptors */
enum { UNTRACKED, UNCONNECTED, BOUND, LISTENING, CONNECTED, EPOLL, RANDOM };
typedef struct {
    uint8_t kind, family, listener, stalled;
    uint16_t port; /* the one that the server believes in */
    uint16_t room; /* bytes that a stalled connection still takes */
    uint32_t connection; /* listener << 16 | ordinal; for a listener, how many it has accepted */
    int epoll; /* 0 when it is registered nowhere */
    struct epoll_event event;
} Stream;
Stream *stream(int fd);
int track(int fd, int kind);
bool is_choked(int fd);
void stall(uint32_t connection, bool stalled);

/* network.c */
void forget_address(int fd);

/* files.c */
void confine_files(void);
bool in_scratch(const char *path);
bool may_write(int folder, const char *path);

/* world.c */
void fill_randomly(void *buffer, size_t size, uintptr_t caller);
void restart_randomness(void);

/* imports.c */
void read_imports(void);
bool replace_import(const char *name, void *function);
void classify_imports(void);
void hook_imports(void);
void unhook_imports(void);
void disarm(void);

/* heap.c */
void zero(void *start, size_t size);
void steady_heap(void);

/* watch.c */
extern int watching;
uint32_t *tally(uint64_t key);
int observer_of(const char *function);
int observer_needs(int observer);
void observe(int observer, const uintptr_t *arguments, uintptr_t caller);
void record_call(int function, int nth, const uintptr_t *returns, int depth);

/* rewind.c */
extern bool unrepeatable;
void become_resident(void);
void keep_snapshot(void);
void try_rewind(void);

/* libraries.c */
void seed_openssl(void);
void warm_libraries(void);
