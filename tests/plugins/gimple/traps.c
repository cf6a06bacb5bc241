/* Each HIT is marked `dead`, with words of its argument, or is one that some argument reaches. */
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HIT printf("%d\n", __LINE__)

struct session { int kind, never, aliased, swapped, nested; };
struct record { int from_bytes; };
struct whole { int copied; };
union either { uint8_t narrow; uint16_t wide; };
static volatile sig_atomic_t interrupted;
static int preset = 3, untouched;
static jmp_buf back;

static void orphans_helper(void) {
    HIT; /* dead: called only from code that cannot run */
}
void orphan(void) {
    HIT; /* dead: Nothing in the server calls orphan */
    orphans_helper();
}
void exported(int given) {
    if (given == 9)
        HIT;
}
static void in_table(void) {
    HIT;
}
static void (*const table[])(void) = {in_table};
__attribute__((constructor)) static void early(void) {
    HIT;
}
static int compare(const void *a, const void *b) {
    HIT;
    return *(const int *)a - *(const int *)b;
}
static void on_signal(int number) { interrupted = number; }
static void constant(int mode) {
    if (mode == 3)
        HIT; /* dead: always from 1 to 2 in every call of constant */
    if (mode == 2)
        HIT;
}
static int succeeds(void) { return 0; }
static void checked(struct session *s) {
    if (!s)
        HIT; /* dead: in every call of checked */
    else if (s->kind != 4)
        HIT; /* dead: after the test at traps.c */
}
static void deep(struct session *s) { s->nested = 5; }
static void shallow(struct session *s) { deep(s); }
static void set(int *place, int value) { *place = value; }
static void fill(void *place, const char *text) { memcpy(place, text, sizeof(int)); }

static void fields(int n, const char *text) {
    struct session *s = calloc(1, sizeof *s), *same = s;
    struct record *r = calloc(1, sizeof *r);
    struct whole *w = calloc(1, sizeof *w);
    union either *u = calloc(1, sizeof *u);
    s->kind = n;
    if (s->kind == 4)
        checked(s);
    if (s->never)
        HIT; /* dead: `never` starts as zero */
    set(&s->aliased, n);
    if (s->aliased)
        HIT;
    if (s->swapped == 0) {
        same->swapped = n;
        if (s->swapped)
            HIT;
    }
    if (s->nested == 0) {
        shallow(s);
        if (s->nested == 5)
            HIT;
    }
    fill(r, text);
    if (r->from_bytes)
        HIT;
    *w = (struct whole){n};
    if (w->copied)
        HIT;
    u->wide = n;
    if (u->narrow)
        HIT;
}

static void numbers(int n) {
    uint8_t wrapped = 255;
    int sum = 0, last = 0;
    wrapped += 1;
    if (wrapped == 0)
        HIT;
    if (n > 255 && (uint8_t)n == 0)
        HIT;
    if ((uint8_t)n == 1 && n != 1)
        HIT;
    if (n < 0 && (unsigned)n > 1000)
        HIT;
    if (n < 0 && (n >> 1) == -1)
        HIT;
    for (int i = 0; i < n && i < 50; i++) {
        if (last == 7)
            HIT;
        last = i;
        sum += 2;
    }
    if (sum == 18)
        HIT;
    if (n > 5) {
        if (n == 2)
            HIT; /* dead: after the test at traps.c */
    }
    switch (n & 3) {
    case 4:
        HIT; /* dead: is never 4 */
        break;
    case 1:
        HIT;
    }
    if (n / 2.0 > 0 && n / 2.0 < 1)
        HIT;
}

static void jumps(void) {
    volatile int passed = 0;
    if (setjmp(back)) {
        if (passed)
            HIT;
        return;
    }
    passed = 1;
    longjmp(back, 1);
}

int main(int argc, char **argv) {
    int n = atoi(argv[1]), pair[] = {2, 1};
    table[0]();
    qsort(pair, 2, sizeof *pair, compare);
    signal(SIGUSR1, on_signal);
    if (!interrupted) {
        raise(SIGUSR1);
        if (interrupted)
            HIT;
    }
    constant(1);
    constant(2);
    exported(n);
    if (succeeds())
        HIT; /* dead: what succeeds returns is always 0 */
    if (preset == 3)
        HIT;
    if (untouched)
        HIT; /* dead: `untouched` starts as zero */
    fields(n, "text");
    numbers(n);
    jumps();
    return 0;
}
