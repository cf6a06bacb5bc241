"""One coverage, shown file by file and line by line."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import PurePosixPath

from coverage_coach import (
    CoachError,
    Coverage,
    Program,
    Subject,
    match_file,
    probes_in,
    source_lines,
    unknown_name,
)
from coverage_coach.commands import listing, table

RAN, PARTLY, MISSED, NO_CODE = "+", "~", "-", " "
LEGEND = f"{RAN} ran, {PARTLY} ran but left a branch untaken, {MISSED} missed, no mark: not code"
NOTHING_MEASURED = "The server ended without handing in its counters, so what ran is not known."
#: Lines shown before and after a function.
FUNCTION_CONTEXT = 3
LINE_CONTEXT = 12
LISTED_FUNCTIONS = 30
#: They hold no executable lines, but the constants and fields that guards read.
_HEADERS = (".h", ".hh", ".hpp")


def arm_in_words(program: Program, index: int) -> str:
    arm = program.arms[index]
    guard = program.guards[arm.guard]
    label = arm.label or f"way {guard.arms.index(index) + 1} of {len(guard.arms)}"
    return f"{guard.condition}: {label}" if guard.condition else label


class Views:
    def __init__(self, subject: Subject) -> None:
        self._program = program = subject.program
        self._root = subject.build.source_root.resolve()
        self.files: dict[str, list[int]] = {}
        for index, line in enumerate(program.lines):
            self.files.setdefault(line.file, []).append(index)
        self._arms_on: defaultdict[int, list[int]] = defaultdict(list)
        for guard in program.guards:
            if not guard.boilerplate:
                self._arms_on[guard.line] += guard.arms
        self._suffixes = {*_HEADERS, *(PurePosixPath(file).suffix for file in self.files)}

    def lines_run(self, coverage: Coverage) -> set[int]:
        ran, lines = set(probes_in(coverage)), self._program.lines
        return {index for index, line in enumerate(lines) if not ran.isdisjoint(line.probes)}

    def overview(self, coverage: Coverage) -> Iterator[str]:
        lines, run = self._program.lines, self.lines_run(coverage)
        counts = Counter(lines[index].file for index in run)
        files = f"{len(counts)} of {len(self.files)} files"
        yield f"{len(run):,} of {len(lines):,} lines ran, in {files}."
        if not coverage:
            yield NOTHING_MEASURED
        if counts:
            rows = [(counts[file], len(self.files[file]), file) for file in sorted(counts)]
            yield from table([("ran", "of", "file"), *rows]).split("\n")
        if idle := sorted(self.files.keys() - counts.keys()):
            yield "Never ran:"
            yield from (f"  {file}" for file in idle)

    def annotated(
        self, coverage: Coverage, name: str, functions: Sequence[str] = (), line: int = 0
    ) -> Iterator[str]:
        """The named functions and the surroundings of `line`; with neither, the whole file."""
        file = self._source_file(name)
        program, own, run = self._program, self.files.get(file, []), self.lines_run(coverage)
        members: dict[str, list[int]] = {}
        for index in own:
            function = program.functions[program.lines[index].function]
            members.setdefault(function.name, []).append(index)
        length = len(self._text(file))
        shown = set() if functions or line else set(range(1, length + 1))
        for wanted in functions:
            shown.update(self._extent(file, wanted, members))
        if line:
            if not 1 <= line <= length:
                raise CoachError(f"{file} has lines 1 to {length}")
            shown.update(range(line - LINE_CONTEXT, line + LINE_CONTEXT + 1))

        def tally(lines: Collection[int]) -> str:
            count = len(run.intersection(lines))
            return f"{count} of {len(lines)} lines ran" if count else "never ran"

        yield f"{file}: {tally(own) if own else 'never ran; it has no code in this build'}"
        if functions:
            yield from (f"{each}: {tally(members[each])}" for each in dict.fromkeys(functions))
        elif not line and (entered := [f for f in members if not run.isdisjoint(members[f])]):
            yield f"Functions that ran: {listing(entered, LISTED_FUNCTIONS)}"
        if not coverage:
            yield NOTHING_MEASURED
        yield LEGEND
        yield from self.excerpt(coverage, file, shown)

    def excerpt(self, coverage: Coverage, file: str, numbers: Iterable[int]) -> Iterator[str]:
        program, ran = self._program, set(probes_in(coverage))
        text = self._text(self._source_file(file))
        code = {program.lines[index].number: index for index in self.files.get(file, ())}
        previous = None
        for number in sorted(n for n in set(numbers) if 1 <= n <= len(text)):
            if previous not in (None, number - 1):
                yield "  ..."
            previous, mark, note = number, NO_CODE, ""
            if (index := code.get(number)) is not None:
                arms = self._arms_on.get(index, ())
                untaken = [arm for arm in arms if program.arms[arm].probe not in ran]
                if ran.isdisjoint(program.lines[index].probes):
                    mark = MISSED
                elif untaken:
                    words = [arm_in_words(program, arm) for arm in untaken]
                    mark, note = PARTLY, f"  <- not taken: {listing(words, 3)}"
                else:
                    mark = RAN
            yield f"{mark}{number:5} | {text[number - 1].rstrip()}{note}".rstrip()

    def _text(self, file: str) -> list[str]:
        text = source_lines(self._root, file)
        return text if text[-1] else text[:-1]

    def _extent(self, file: str, name: str, members: dict[str, list[int]]) -> Iterator[int]:
        program = self._program
        if name not in members:
            homes = sorted({each.file for each in program.functions if each.name == name} - {file})
            if homes:
                raise CoachError(f"{name} is in {listing(homes)}, not in {file}")
            raise unknown_name("function", name, members)
        lines = [program.lines[index] for index in members[name]]
        for function in (program.functions[each] for each in {line.function for line in lines}):
            # A function's body may be included from another file.
            numbers = (
                (function.first_line, function.last_line)
                if function.file == file
                else [line.number for line in lines]
            )
            yield from range(min(numbers) - FUNCTION_CONTEXT, max(numbers) + FUNCTION_CONTEXT + 1)

    def _source_file(self, name: str) -> str:
        """Only source code beneath the root: a user's tree may hold keys and settings too."""
        path = PurePosixPath(name.strip())
        outside = CoachError(f"{name!r} leaves the source root; give a path from that root")
        if path.is_absolute() or ".." in path.parts or "\0" in name:
            raise outside
        file = path.as_posix()
        try:
            if not (self._root / file).is_file():
                file = match_file(file, self.files) or file
            real = (self._root / file).resolve()
            exists = real.is_file()
        except OSError, RuntimeError, ValueError:  # too long, a loop of links, or not Unicode
            raise CoachError(f"{name!r} cannot be the name of a source file") from None
        if not real.is_relative_to(self._root):
            raise outside
        hidden = any(part.startswith(".") for part in real.relative_to(self._root).parts)
        if not exists or (file not in self.files and (hidden or real.suffix not in self._suffixes)):
            raise unknown_name("source file", file, self.files)
        return file
