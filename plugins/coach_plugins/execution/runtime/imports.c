/* The server's own calls of library functions, caught in its global offset table.
 *
 * Only the entries that a play needs are redirected. The player sets LD_BIND_NOW whenever there
 * are any, so each entry already holds its function's address. */
#include "runtime.h"
#include "trampolines.h"

#include <link.h>
#include <sys/mman.h>

#ifdef __x86_64__
enum { JUMP_SLOT = R_X86_64_JUMP_SLOT, GLOBAL_DATA = R_X86_64_GLOB_DAT };
#else
enum { JUMP_SLOT = R_AARCH64_JUMP_SLOT, GLOBAL_DATA = R_AARCH64_GLOB_DAT };
#endif

#define TEMPLATE_DEPTH 10
#define LARGEST_FRAME 4096

typedef struct {
    const char *name;
    void **entry;
    void *function;
    int fallible; /* its place in board->fallible, or -1 */
    int observer; /* or -1 */
} Import;

extern char trampolines[];
extern void *__libc_stack_end;
static Import *imports;
static int import_count;
static bool armed;

static int fallible_index(const char *name)
{
    int index = 0;
    for (char *known = (char *)board->fallible; *known; known += strlen(known) + 1, index++)
        if (*known == *name && !strcmp(known, name)) return index;
    return -1;
}

uintptr_t dynamic_value(int tag)
{
    for (const ElfW(Dyn) *entry = image.dynamic; entry->d_tag; entry++)
        if (entry->d_tag == tag) return entry->d_un.d_val;
    return 0;
}

static void read_relocations(int table_tag, int size_tag)
{
    const ElfW(Rela) *table = (void *)dynamic_value(table_tag);
    const ElfW(Sym) *symbols = (void *)dynamic_value(DT_SYMTAB);
    const char *names = (void *)dynamic_value(DT_STRTAB);
    size_t count = dynamic_value(size_tag) / sizeof *table;
    for (size_t i = 0; i < count && import_count < TRAMPOLINES; i++) {
        int type = ELF64_R_TYPE(table[i].r_info);
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
        if (type != JUMP_SLOT && (type != GLOBAL_DATA || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC))
            continue;
        void **entry = (void **)(image.base + table[i].r_offset);
        const char *name = names + symbol->st_name;
        if (*entry) imports[import_count++] = (Import){name, entry, *entry, -1, -1};
    }
}

void read_imports(void)
{
    /* Shared, which keeps it out of snapshots: no play changes it. */
    imports = mmap(0, TRAMPOLINES * sizeof *imports, PROT_READ | PROT_WRITE,
                   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (imports == MAP_FAILED) give_up("reading the imports");
    read_relocations(DT_JMPREL, DT_PLTRELSZ);
    read_relocations(DT_RELA, DT_RELASZ);
    uintptr_t start = image.relro.start & -(uintptr_t)getpagesize();
    if (start && mprotect((void *)start, image.relro.end - start, PROT_READ | PROT_WRITE))
        give_up("unlocking the imports");
}

bool replace_import(const char *name, void *function)
{
    bool found = false;
    for (Import *import = imports; import < imports + import_count; import++) {
        if (strcmp(import->name, name)) continue;
        *import->entry = import->function = function;
        found = true;
    }
    return found;
}

void classify_imports(void)
{
    static bool done;
    for (Import *import = imports; !done && import < imports + import_count; import++) {
        import->fallible = fallible_index(import->name);
        import->observer = observer_of(import->name);
    }
    done = true;
}

static bool is_planned_to_fail(const char *name)
{
    for (int i = 0; i < board->fault_count; i++)
        if (!strcmp(board->faults[i].function, name)) return true;
    return false;
}

void hook_imports(void)
{
    if (watching) classify_imports();
    for (int i = 0; i < import_count; i++) {
        Import *import = &imports[i];
        if ((watching & WATCHING_CALLS && import->fallible >= 0)
            || (import->observer >= 0 && watching & observer_needs(import->observer))
            || is_planned_to_fail(import->name))
            *import->entry = trampolines + i * TRAMPOLINE_SIZE;
    }
    armed = true;
}

void unhook_imports(void)
{
    for (int i = 0; i < import_count; i++) *imports[i].entry = imports[i].function;
}

void disarm(void) { armed = watching = 0; }

/* Each frame holds its caller's frame and then the address to return to. */
static int walk_stack(const Import *import, const uintptr_t *frame, uintptr_t *returns)
{
    Range stack = {(uintptr_t)frame, (uintptr_t)__libc_stack_end};
    bool on_main_stack = stack.end - stack.start < 8 << 20;
    int depth = 0;
    returns[depth++] = frame[1];
    if (!strcmp(import->name, "fork")) {
        /* libgcov wraps fork and keeps no frame; its caller is the next address of code. */
        for (int word = 2; word < 8; word++) {
            if (!within(image.code, frame[word])) continue;
            returns[0] = frame[word];
            break;
        }
    }
    while (on_main_stack && depth < STACK_DEPTH) {
        if (!within(stack, frame[0]) || frame[0] % sizeof *frame) break;
        frame = (uintptr_t *)frame[0];
        if (!within(image.code, frame[1])) break;
        returns[depth++] = frame[1];
    }
    return depth;
}

/* The C++ library's templates are compiled into the server, and call on behalf of its lines. */
static uintptr_t own_caller(const uintptr_t *frame)
{
    uintptr_t nearest = frame[1];
    for (int depth = 0; depth < TEMPLATE_DEPTH && within(image.code, frame[1]); depth++) {
        if (line_before(frame[1]) >= 0) return frame[1];
        if (frame[0] - (uintptr_t)frame > LARGEST_FRAME || frame[0] % sizeof *frame) break;
        frame = (uintptr_t *)frame[0];
    }
    return nearest;
}

void *on_import_call(int number, uintptr_t *arguments, const uintptr_t *frame)
{
    const Import *import = &imports[number];
    /* A library can call through here too, when the server handed it a function's address. */
    if (!armed || !within(image.code, frame[1])) return import->function;
    if (import->observer >= 0 && watching & observer_needs(import->observer))
        observe(import->observer, arguments, own_caller(frame));
    bool recorded = watching & WATCHING_CALLS && import->fallible >= 0;
    if (!recorded && !board->fault_count) return import->function;

    int nth = ++*tally(mix(DOMAIN('n'), number));
    if (recorded) {
        uintptr_t returns[STACK_DEPTH];
        record_call(import->fallible, nth, returns, walk_stack(import, frame, returns));
    }
    for (int i = 0; i < board->fault_count; i++) {
        const PlannedFault *fault = &board->faults[i];
        if (fault->step != board->step || fault->nth != nth || strcmp(fault->function, import->name))
            continue;
        board->faults_fired++;
        if (fault->error) errno = fault->error;
        arguments[0] = fault->returns;
        return NULL;
    }
    return import->function;
}
