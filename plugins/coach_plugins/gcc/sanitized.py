"""A third build of a server, with sanitizers and without counters."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from coverage_coach import CoachError, Sanitized, cached_folder

#: The others cannot share a build with `address`, or need every library rebuilt.
SANITIZERS = ("address", "leak", "undefined")

#: Every report ends the server with SIGABRT. An allocation that is too large fails, as it would
#: without a sanitizer.
_OPTIONS = "abort_on_error=1:allocator_may_return_null=1"
SANITIZER_VARIABLES = {
    "ASAN_OPTIONS": f"{_OPTIONS}:detect_stack_use_after_return=1:print_legend=0",
    "LSAN_OPTIONS": _OPTIONS,
    "UBSAN_OPTIONS": "abort_on_error=1:halt_on_error=1:print_stacktrace=1",
}

#: Builds a copy of the source in an empty folder, with these CFLAGS and LDFLAGS.
Make = Callable[[Path, Mapping[str, str]], object]


def build_sanitized(
    name: str, executable: Path, make: Make, sanitizers: Sequence[str]
) -> Sanitized:
    """`name` tells the plain build from every other. `executable` is relative to the folder."""
    for sanitizer in sanitizers:
        if sanitizer not in SANITIZERS:
            raise CoachError(f"unknown sanitizer {sanitizer!r}; known: {', '.join(SANITIZERS)}")
    chosen = sorted(set(sanitizers))
    flag = f"-fsanitize={','.join(chosen)}"
    # Unoptimised like the plain build, so that both make the same calls for a fault to count.
    flags = {"CFLAGS": f"-O0 -g -fno-omit-frame-pointer {flag}", "LDFLAGS": flag}
    folder = cached_folder(
        f"builds/{name}-{'-'.join(chosen)}", lambda folder: make(folder.resolve(), flags)
    )
    return Sanitized(folder.resolve() / executable, SANITIZER_VARIABLES)
