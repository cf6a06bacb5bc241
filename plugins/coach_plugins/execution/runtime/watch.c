/* Records comparisons, calls and lookups, each distinct one once in a step. */
#include "runtime.h"

#include <fcntl.h>

/* Distinct operands for one site in one step. A loop counter would otherwise fill the board; a
 * parser's strings get more, as each line of a file passes the same site. */
#define NUMBERS_PER_SITE 24
#define STRINGS_PER_SITE 96
#define LONGEST_STRING 256
#define TALLY_PROBES 32
#define COMPARISONS (WATCHING_LINES | WATCHING_SITES)

int watching;

/* A number that starts at 0 for each key in each step. */
uint32_t *tally(uint64_t key)
{
    static uint32_t overflow;
    key = mix(key, board->step);
    for (int probe = 0; probe < TALLY_PROBES; probe++) {
        Tally *slot = &board->tallies[(key + probe) % LENGTH(board->tallies)];
        if (slot->play != board->play) *slot = (Tally){key, board->play, 0};
        if (slot->key == key) return &slot->value;
    }
    overflow = 1 << 30;
    return &overflow;
}

/* The index of a new record, or -1. A daemon and its parent can record at the same time. */
static int64_t reserve(uint32_t *used, uint32_t wanted, uint32_t room)
{
    uint32_t first = *used;
    do {
        if (first + wanted > room) return -1;
    } while (!__atomic_compare_exchange_n(used, &first, first + wanted, true, __ATOMIC_RELAXED,
                                          __ATOMIC_RELAXED));
    return first;
}

int line_before(uintptr_t return_address)
{
    uintptr_t offset = return_address - 1 - image.read_only.start - board->code_start;
    return offset < board->code_size ? board->line_at[offset] : -1;
}

static void note_compared(int line)
{
    if ((*tally(mix(DOMAIN('t'), line)))++) return;
    int64_t at = reserve(&board->compared_count, 1, LENGTH(board->compared));
    if (at >= 0) board->compared[at] = line;
}

/* The line of a comparison if it is to be recorded, else -1. */
static inline int watched_line(uintptr_t caller, bool wanted_anywhere)
{
    int line = line_before(caller);
    if (line < 0) return -1;
    if (watching & WATCHING_SITES) note_compared(line);
    return wanted_anywhere || (watching & WATCHING_LINES && board->watched[line]) ? line : -1;
}

static bool is_news(uintptr_t site, uint64_t operands, uint32_t most)
{
    uint32_t *count = tally(mix(DOMAIN('s'), site - image.base));
    if (*count >= most || (*tally(operands))++) return false;
    ++*count;
    return true;
}

static void add_comparison(int line, int64_t left, int64_t right, int width, bool constant)
{
    int64_t at = reserve(&board->comparison_count, 1, LENGTH(board->comparisons));
    if (at >= 0)
        board->comparisons[at] = (ComparisonRecord){board->step, line, left, right, width, constant};
}

static uint64_t key_of(int line, uint64_t left, uint64_t right, int width, bool constant)
{
    return mix(mix(mix(DOMAIN('c'), (uint64_t)line << 8 | width << 1 | constant), left), right);
}

__attribute__((noinline)) static void compare(uintptr_t caller, int64_t left, int64_t right,
                                              int width, bool constant)
{
    int line = watched_line(caller, false);
    if (line >= 0 && is_news(caller, key_of(line, left, right, width, constant), NUMBERS_PER_SITE))
        add_comparison(line, left, right, width, constant);
}

#define TRACE(name, type, left, right, constant) \
    EXPORT void __sanitizer_cov_trace_##name(type a, type b) \
    { \
        if (__builtin_expect(watching & COMPARISONS, 0)) \
            compare(CALLER, left, right, sizeof(type), constant); \
    }
#define TRACE_INTEGERS(width, type) \
    TRACE(cmp##width, type, a, b, false) TRACE(const_cmp##width, type, b, a, true)

TRACE_INTEGERS(1, int8_t)
TRACE_INTEGERS(2, int16_t)
TRACE_INTEGERS(4, int32_t)
TRACE_INTEGERS(8, int64_t)

static int64_t whole(double value)
{
    return value >= 0x1p63 ? INT64_MAX : value > -0x1p63 ? (int64_t)value : INT64_MIN;
}

TRACE(cmpf, float, whole(a), whole(b), false)
TRACE(cmpd, double, whole(a), whole(b), false)

static int64_t sign_extended(uint64_t value, int bits)
{
    return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

/* cases: their number, the operand's width in bits, then the values. */
EXPORT void __sanitizer_cov_trace_switch(uint64_t value, const uint64_t *cases)
{
    if (!(watching & COMPARISONS)) return;
    int line = watched_line(CALLER, false), bits = cases[1], width = (bits + 7) / 8;
    if (line < 0 || !is_news(CALLER, mix(mix(DOMAIN('w'), CALLER - image.base), value), NUMBERS_PER_SITE))
        return;
    for (uint64_t i = 0; i < cases[0]; i++) {
        int64_t left = sign_extended(value, bits), right = sign_extended(cases[2 + i], bits);
        if (!(*tally(key_of(line, left, right, width, true)))++)
            add_comparison(line, left, right, width, true);
    }
}

typedef struct { const char *bytes; size_t size; } Text;

static Text string(uintptr_t address, size_t most)
{
    const char *bytes = (const char *)address;
    return (Text){bytes, strnlen(bytes, most < LONGEST_STRING ? most : LONGEST_STRING)};
}

static Text block(uintptr_t address, size_t size)
{
    return (Text){(const char *)address, size < LONGEST_STRING ? size : LONGEST_STRING};
}

/* A std::string starts with its address and its length. */
static Text string_object(uintptr_t address)
{
    return block(((uintptr_t *)address)[0], ((uintptr_t *)address)[1]);
}

static uint64_t hash(Text text)
{
    uint64_t state = text.size;
    for (size_t i = 0; i < text.size; i++) state = (state ^ (uint8_t)text.bytes[i]) * 0x100000001b3;
    return state;
}

static int64_t stored(Text text)
{
    int64_t at = reserve(&board->text_size, text.size, sizeof board->text);
    if (at < 0) return -1;
    memcpy(board->text + at, text.bytes, text.size);
    return at << 32 | text.size;
}

enum Shape {
    STRINGS, BOUNDED_STRINGS, BLOCKS, STRING_AND_BYTE, BLOCK_AND_BYTE, HAYSTACK_AND_NEEDLE,
    OBJECT_AND_STRING, OBJECTS,
    NAME, NAME_AND_MODE, NAME_AND_FLAGS, NAME_OBJECT,
};

static const struct { const char *function; enum Shape shape; int argument, kind; } observers[] = {
#define COMPARES(function, shape) {#function, shape, 0, 0}
    COMPARES(strcmp, STRINGS), COMPARES(strcasecmp, STRINGS), COMPARES(strcoll, STRINGS),
    COMPARES(strstr, STRINGS), COMPARES(strcasestr, STRINGS), COMPARES(strpbrk, STRINGS),
    COMPARES(strspn, STRINGS), COMPARES(strcspn, STRINGS),
    COMPARES(strncmp, BOUNDED_STRINGS), COMPARES(strncasecmp, BOUNDED_STRINGS),
    COMPARES(memcmp, BLOCKS), COMPARES(bcmp, BLOCKS), COMPARES(CRYPTO_memcmp, BLOCKS),
    COMPARES(strchr, STRING_AND_BYTE), COMPARES(strrchr, STRING_AND_BYTE),
    COMPARES(memchr, BLOCK_AND_BYTE), COMPARES(memmem, HAYSTACK_AND_NEEDLE),
#define STD_STRING "St7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE"
    {"_ZNK" STD_STRING "7compareEPKc", OBJECT_AND_STRING}, {"_ZNK" STD_STRING "7compareERKS4_", OBJECTS},
#define STD_IFSTREAM "_ZNSt14basic_ifstreamIcSt11char_traitsIcEE"
#define READS(method) \
    {STD_IFSTREAM method "EPKcSt13_Ios_Openmode", NAME, 1, LOOKUP_READ}, \
    {STD_IFSTREAM method "ERKNSt7__cxx1112basic_stringIcS1_SaIcEEESt13_Ios_Openmode", NAME_OBJECT, 1, LOOKUP_READ}
    READS("C1"), READS("4open"),
#define ASKS(function, argument, kind) {#function, NAME, argument, LOOKUP_##kind}
#define OPENS(function, shape, argument) {#function, shape, argument, 0}, {#function "64", shape, argument, 0}
    OPENS(fopen, NAME_AND_MODE, 0), OPENS(freopen, NAME_AND_MODE, 0),
    OPENS(open, NAME_AND_FLAGS, 0), OPENS(openat, NAME_AND_FLAGS, 1),
    OPENS(BIO_new_file, NAME_AND_MODE, 0),
    ASKS(access, 0, READ), ASKS(stat, 0, READ), ASKS(stat64, 0, READ), ASKS(lstat, 0, READ),
    ASKS(lstat64, 0, READ), ASKS(realpath, 0, READ),
    ASKS(creat, 0, WRITE), ASKS(mkdir, 0, WRITE), ASKS(rename, 1, WRITE),
    ASKS(opendir, 0, FOLDER), ASKS(scandir, 0, FOLDER), ASKS(chdir, 0, FOLDER),
    ASKS(dlopen, 0, MODULE), ASKS(ENGINE_by_id, 0, MODULE),
    ASKS(getaddrinfo, 0, HOST), ASKS(gethostbyname, 0, HOST), ASKS(gethostbyname2, 0, HOST),
    ASKS(getpwnam, 0, USER), ASKS(getpwnam_r, 0, USER), ASKS(getgrnam, 0, USER),
    ASKS(getgrnam_r, 0, USER),
    ASKS(getenv, 0, VARIABLE), ASKS(secure_getenv, 0, VARIABLE),
    ASKS(SSL_CTX_use_certificate_chain_file, 1, READ), ASKS(SSL_CTX_use_certificate_file, 1, READ),
    ASKS(SSL_CTX_use_PrivateKey_file, 1, READ), ASKS(SSL_CTX_load_verify_file, 1, READ),
    ASKS(SSL_CTX_load_verify_locations, 1, READ), ASKS(SSL_CTX_load_verify_dir, 1, FOLDER),
    ASKS(SSL_load_client_CA_file, 0, READ), ASKS(X509_load_crl_file, 1, READ),
    ASKS(X509_load_cert_file, 1, READ),
};

int observer_of(const char *function)
{
    for (size_t i = 0; i < LENGTH(observers); i++)
        if (!strcmp(observers[i].function, function)) return i;
    return -1;
}

int observer_needs(int observer)
{
    return observers[observer].shape >= NAME ? WATCHING_LOOKUPS : COMPARISONS | WATCHING_STRINGS;
}

static void observe_lookup(enum Shape shape, int kind, const uintptr_t *arguments)
{
    if (!arguments[0]) return;
    if (shape == NAME_AND_MODE) kind = strpbrk((char *)arguments[1], "wa") ? LOOKUP_WRITE : LOOKUP_READ;
    if (shape == NAME_AND_FLAGS) kind = arguments[1] & O_ACCMODE ? LOOKUP_WRITE : LOOKUP_READ;
    Text name = shape == NAME_OBJECT ? string_object(arguments[0]) : string(arguments[0], -1);
    if ((*tally(mix(mix(DOMAIN('l'), kind), hash(name))))++) return;
    int64_t text = stored(name);
    int64_t at = text < 0 ? -1 : reserve(&board->lookup_count, 1, LENGTH(board->lookups));
    if (at >= 0) board->lookups[at] = (LookupRecord){board->step, kind, text};
}

static void observe_strings(enum Shape shape, const uintptr_t *arguments, uintptr_t caller)
{
    int line = watched_line(caller, watching & WATCHING_STRINGS);
    if (line < 0) return;
    uintptr_t first = arguments[0], second = arguments[shape == HAYSTACK_AND_NEEDLE ? 2 : 1];
    bool by_byte = shape == STRING_AND_BYTE || shape == BLOCK_AND_BYTE;
    if (!first || (!second && !by_byte)) return;
    char byte = second;
    bool first_fixed = within(image.read_only, first);
    bool second_fixed = by_byte ? !first_fixed : within(image.read_only, second);
    Text left, right = {&byte, 1};
    switch (shape) {
    case STRINGS: left = string(first, -1), right = string(second, -1); break;
    case BOUNDED_STRINGS: left = string(first, arguments[2]), right = string(second, arguments[2]); break;
    case BLOCKS: left = block(first, arguments[2]), right = block(second, arguments[2]); break;
    case OBJECT_AND_STRING: left = string_object(first), right = string(second, -1); break;
    case OBJECTS: left = string_object(first), right = string_object(second); break;
    case STRING_AND_BYTE: left = string(first, -1); break;
    case BLOCK_AND_BYTE: left = block(first, arguments[2]); break;
    default: left = block(first, arguments[1]), right = block(second, arguments[3]);
    }
    if (first_fixed && !second_fixed) {
        Text fixed = left;
        left = right, right = fixed;
    }
    bool constant = first_fixed || second_fixed;
    if (!is_news(caller, key_of(line, hash(left), hash(right), 0, constant), STRINGS_PER_SITE)) return;
    int64_t left_text = stored(left), right_text = stored(right);
    if (left_text >= 0 && right_text >= 0) add_comparison(line, left_text, right_text, 0, constant);
}

void observe(int observer, const uintptr_t *arguments, uintptr_t caller)
{
    enum Shape shape = observers[observer].shape;
    if (shape < NAME) observe_strings(shape, arguments, caller);
    else observe_lookup(shape, observers[observer].kind, arguments + observers[observer].argument);
}

/* Of the calls that share a stack, the first and the last are kept. */
void record_call(int function, int nth, const uintptr_t *returns, int depth)
{
    CallRecord call = {.step = board->step, .function = function, .first = nth, .last = nth};
    uint64_t key = mix(DOMAIN('f'), function);
    for (int i = 0; i < STACK_DEPTH; i++)
        key = mix(key, call.stack[i] = i < depth ? line_before(returns[i]) : -1);
    if (call.stack[0] < 0) return;
    uint32_t *known = tally(key);
    if (!*known) {
        *known = reserve(&board->call_count, 1, LENGTH(board->calls)) + 1;
        if (*known) board->calls[*known - 1] = call;
    } else if (*known <= board->call_count) {
        board->calls[*known - 1].last = nth;
    }
}
