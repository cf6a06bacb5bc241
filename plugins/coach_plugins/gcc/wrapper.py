"""Stands in for a compiler on PATH, so that any build makes the program that coverage needs.

    wrapper.py SETTINGS.json COMPILER ARGUMENT...

It runs once for each compiled file, in an interpreter with nothing but the standard library.
"""

import hashlib
import json
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

#: Each would reshape the flow graph (even -Wall does), drop symbols or counters, keep the runtime
#: out, or turn a warning that only -O0 gives into a failure.
_UNWANTED = re.compile(
    r"-O\w*|-g(0|1|split-dwarf)|-s|-pg?|-static(-pie|-libstdc\+\+|-libgcc)?|-W[\w+-]+"
    r"|-Wp,-D_FORTIFY_SOURCE.*|-f(file|debug)-prefix-map=.*"
    r"|-f(lto.*|omit-frame-pointer|whole-program|(no-)?sanitize.*|profile-.*|test-coverage)"
)
_UNWANTED_BY_LINKER = re.compile(r"-s|-S|-x|--?(strip-\w+|gc-sections|icf=\w+)")
_NO_CODE = {"-E", "-M", "-MM"}
_NO_LINK = {"-c", "-S", "-r", "-fsyntax-only"}
_CPP_SOURCES = (".cc", ".cpp", ".cxx", ".c++", ".C")
_SHARED_LIBRARY = re.compile(r"[^-].*\.so(\.\d+)*")
_LINK_ORDER = re.compile(r"-l.+|-pthread|-Wl,--(no-)?whole-archive")
_C_TEXT = (".c", ".h", ".hh", ".hpp", ".hxx", ".inc", ".inl", *_CPP_SOURCES)
_LINE_MARK = re.compile(rb'^[ \t]*#[ \t]*(line[ \t]+\d+|\d+[ \t]+")[^\n\\]*(\\.[^\n\\]*)*$', re.M)


def drop_line_marks(path: Path, root: Path) -> None:
    """Generated code then counts where it stands. The file that `#line` names is often absent."""
    path = path.resolve()
    if path.suffix in _C_TEXT and path.is_relative_to(root) and path.is_file():
        text, marks = _LINE_MARK.subn(b"", path.read_bytes())
        if marks:
            status, new = path.stat(), Path(f"{path}.{os.getpid()}")
            new.write_bytes(text)
            os.utime(new, ns=(status.st_atime_ns, status.st_mtime_ns))
            new.replace(path)  # another compiler may be reading it


class SharedLibraries:
    """Counters are read from the executable, so the build's own shared libraries go into it.

    Each is still made. What it was made from is noted under its content's hash, which survives
    links, renaming and `make install`.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def _note(self, library: Path) -> Path:
        return self._folder / hashlib.sha256(library.read_bytes()).hexdigest()

    def remember(self, library: Path, arguments: list[str]) -> None:
        parts = []
        for word in self.dissolved(arguments):
            if word.startswith("-L"):
                parts.append(f"-L{Path(word[2:]).absolute()}")
            elif _LINK_ORDER.fullmatch(word):
                parts.append(word)
            elif Path(word).name.startswith("crt"):
                continue  # libtool names the start-up files itself, and a program has its own
            elif (word.endswith((".o", ".a")) or _SHARED_LIBRARY.fullmatch(word)) and (
                Path(word).is_file() and not library.samefile(word)
            ):
                parts.append(str(Path(word).absolute()))
        self._note(library).write_text(json.dumps(parts))

    def dissolved(self, arguments: list[str]) -> Iterator[str]:
        folders = [Path(word[2:]) for word in arguments if word.startswith("-L")]
        objects = {str(Path(word).absolute()) for word in arguments if word.endswith(".o")}
        for before, word in zip(["", *arguments], arguments, strict=False):
            candidates = [Path(word)] if before != "-o" and _SHARED_LIBRARY.fullmatch(word) else []
            if word.startswith("-l"):
                name = word[3:] if word.startswith("-l:") else f"lib{word[2:]}.so"
                candidates = [folder / name for folder in folders]
            library = next((path for path in candidates if path.is_file()), None)
            if library is None or not (note := self._note(library)).exists():
                yield word
                continue
            for part in json.loads(note.read_text()):
                if part not in objects:
                    yield part
                if part.endswith(".o"):
                    objects.add(part)


def _words(arguments: list[str]) -> Iterator[str]:
    """With response files read, and `-L folder` as one word."""
    words = iter(arguments)
    for word in words:
        if word.startswith("@") and Path(word[1:]).is_file():
            import shlex

            yield from _words(shlex.split(Path(word[1:]).read_text()))
        elif word in ("-L", "-l"):
            yield word + next(words, "")
        elif word in ("-Xlinker", "-Xassembler", "-Xpreprocessor"):
            yield from (word, next(words, ""))
        elif word.startswith("-Wl,"):
            parts = [part for part in word.split(",") if not _UNWANTED_BY_LINKER.fullmatch(part)]
            if len(parts) > 1:
                yield ",".join(parts)
        elif not _UNWANTED.fullmatch(word):
            yield word


def _run(compiler: str, arguments: list[str]) -> int:
    return os.spawnv(os.P_WAIT, compiler, [compiler, *arguments])


def main(settings: dict[str, list[str]], notes: Path, compiler: str, given: list[str]) -> int:
    if all(word.startswith("-") for word in given) or _NO_CODE.intersection(given):
        return _run(compiler, given)
    arguments = [*_words(given), *settings["compile"]]
    for word in arguments:
        if word.endswith(_C_TEXT) and not word.startswith("-"):
            drop_line_marks(Path(word), notes.parent)
    if any(word.endswith(_CPP_SOURCES) for word in arguments) or "++" in Path(compiler).name:
        # Dumps of C++ run to gigabytes, and nothing reads them.
        arguments = [word for word in arguments if not word.startswith("-fdump-")]
    if _NO_LINK.intersection(arguments):
        return _run(compiler, arguments)
    libraries = SharedLibraries(notes)
    output = Path(arguments[arguments.index("-o") + 1] if "-o" in arguments else "a.out")
    sources = _sources(arguments)
    if len({Path(source).stem for source in sources}) < len(sources):
        # gcc would write the notes of a/util.c over those of b/util.c.
        objects = list(_compiled_apart(compiler, arguments, output))
        if len(objects) < len(sources):
            return 1
        made = dict(zip(sources, objects, strict=True))
        arguments = [made.get(word, word) for word in arguments]
    if "-shared" not in arguments:
        whole = list(libraries.dissolved(arguments))
        # Two libraries may each have a private function of one name; the program's own come first.
        lenient = ["-Wl,--allow-multiple-definition"] if whole != arguments else []
        return _run(compiler, [*whole, *lenient, *settings["link"]])
    status = _run(compiler, [*arguments, *settings["link"]])
    if not status and output.is_file():
        libraries.remember(output, [*arguments, *_compiled_apart(compiler, arguments, output)])
    return status


def _sources(arguments: list[str]) -> list[str]:
    return [word for word in arguments if word.endswith((".c", *_CPP_SOURCES))]


def _compiled_apart(compiler: str, arguments: list[str], output: Path) -> Iterator[str]:
    """Objects for the sources that one command compiles and links."""
    sources = _sources(arguments)
    flags = [
        word
        for before, word in zip(["", *arguments], arguments, strict=False)
        if "-o" not in (before, word) and word not in sources and not word.endswith((".o", ".a"))
    ]
    for number, source in enumerate(sources):
        made = f"{output}-{number}.o"
        if not _run(compiler, [*flags, "-c", source, "-o", made]):
            yield made


if __name__ == "__main__":
    path = Path(sys.argv[1])
    sys.exit(main(json.loads(path.read_text()), path.parent, sys.argv[2], sys.argv[3:]))
