/* What the parts of the runtime know of each other. board.h is generated from board.py. */
#pragma once

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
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
#define MILLISECOND 1000000LL
/* On the 64-bit systems that we support, each large-file variant is the same function. */
#define ALSO_AS(alias, function) \
    __asm__(".globl " #alias "\n.type " #alias ", %function\n.set " #alias ", " #function);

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
_Noreturn void leave(int status);
_Noreturn void give_up(const char *what);
void send_signal(int number);
void resolve_all(void);
void begin_play(void);

/* image.c: the main executable */
typedef struct { uintptr_t start, end; } Range;
typedef struct {
    uintptr_t base; /* what the loader added to each address: 0 unless position-independent */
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
typedef int Probe(void *call, int milliseconds); /* makes the real wait */
extern bool progressed, served;
void report(uint8_t what);
uint8_t next_order(void);
uint8_t await_order(void);
bool pass_time(void);
void lead_from_this_thread(void);
void stop_leading(void);
bool leads(void);

/* threads.c. Deadlines are values of `board->elapsed_ns`. */
extern bool conducted, threaded, awaits_sockets;
bool conduct(void); /* starts the conductor if need be; true if it looks after this thread */
void follow_child(pid_t child);
void forget_threads(void);
void let_other_threads_rest(void);
bool pass_to_busiest_thread(int number); /* false if this is the thread to handle the signal */
void set_deadline(int64_t deadline, pthread_cond_t *condition);
bool clear_deadline(void); /* true if it had come */

/* waits.c */
extern int sleeps_in_a_row;
void advance_clock(int64_t length);
int wait_conducted(Probe *probe, void *call, int64_t milliseconds);

/* streams.c: what we know of each of the server's descriptors */
enum { UNTRACKED, UNCONNECTED, BOUND, LISTENING, CONNECTED, EPOLL, RANDOM, TIMER };
typedef struct {
    uint8_t kind, family, listener, timer, stalled, nonblocking;
    uint16_t port; /* the one that the server believes in */
    uint16_t room; /* bytes that a stalled connection still takes */
    uint32_t connection; /* listener << 16 | ordinal; for a listener, how many it has accepted */
    int epoll; /* 0 when it is registered nowhere */
    struct epoll_event event;
} Stream;
Stream *stream(int fd);
int track(int fd, int kind);
bool is_choked(int fd);
bool is_readable(int fd);
bool begin_receiving(int fd, int flags);
ssize_t end_receiving(bool timed, ssize_t result);
void stall(uint32_t connection, bool stalled);

/* network.c */
void forget_address(int fd);

/* files.c */
void confine_files(void);
bool in_scratch(const char *path);
bool may_write(int folder, const char *path);

/* reads.c */
void confine_reads(void);
bool may_read(int fd);

/* private.c */
const char *diverted(const char *path, bool writes, char *buffer);
#define DIVERTED(path, writes) diverted(path, writes, alloca(PATH_MAX))

/* world.c */
void fill_randomly(void *buffer, size_t size, uintptr_t caller);
void restart_randomness(void);

/* imports.c */
uintptr_t dynamic_value(int tag);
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
int line_before(uintptr_t return_address);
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
