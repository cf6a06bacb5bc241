"""From addresses to frames in the source, and from a stack to the frame that is to blame."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from coach_plugins.findings.records import Frame
from coach_plugins.gcc import run_tool
from coverage_coach import MODULES_FOLDER, Address, Coverage, Subject, coverage_of, source_lines

#: The executor's runtime and the adapter's modules run in the server's process, but are ours.
TOOL = RUNTIME, STUB = "runtime.so", "a stub module"

#: A function this short with this many callers, such as an allocator's wrapper, only does what
#: it is told. Blaming it would make one finding of all its callers' bugs.
WRAPPER_LINES, WRAPPER_CALLERS = 16, 4
#: So does one that is only its heading and a statement, such as a wrapper's public name.
FORWARDING_LINES = 2
#: No honest stack holds one function this often.
RECURSION = 24

_PLACE = re.compile(r"(.*):(\d+)")


class Stacks:
    def __init__(self, subject: Subject, everyday: Coverage, binaries: Sequence[Path]) -> None:
        """`everyday` is what the plainest client covers. `binaries` are further builds."""
        self._build, self._program, self._everyday = subject.build, subject.program, everyday
        self._binaries = binaries
        self._line_at = {(line.file, line.number): i for i, line in enumerate(self._program.lines)}
        self._files = {file for file, _ in self._line_at}
        self._frames: dict[Address, Frame] = {}

    def frames(self, addresses: Sequence[Address]) -> tuple[Frame, ...]:
        unknown = defaultdict(list)
        for address in set(addresses) - self._frames.keys():
            unknown[address.file].append(address)
        for file, group in unknown.items():
            if Path(file) in self._binaries or Path(file).is_relative_to(self._build.folder):
                self._frames.update(zip(group, self._symbolised(file, group), strict=True))
            else:
                self._frames.update((each, Frame(each.symbol, _library(file))) for each in group)
        return tuple(self._frames[address] for address in addresses)

    def _symbolised(self, file: str, addresses: Sequence[Address]) -> list[Frame]:
        offsets = "".join(f"{address.offset:#x}\n" for address in addresses)
        answer = run_tool("addr2line", "-f", "-C", "-e", file, text=offsets).splitlines()
        frames = []
        for function, place in zip(answer[::2], answer[1::2], strict=True):
            found = _PLACE.match(place)
            if found and (source := self._source_file(found[1])):
                frames.append(Frame(function, source, int(found[2])))
            else:
                frames.append(Frame(function.strip("?"), Path(file).name))
        return frames

    def _source_file(self, path: str) -> str | None:
        """Each build has a copy of the source in a folder of its own."""
        parts = os.path.normpath(path).split("/")
        endings = ("/".join(parts[start:]) for start in range(len(parts)))
        return next((ending for ending in endings if ending in self._files), None)

    def frame_at(self, line: int) -> Frame:
        found = self._program.lines[line]
        return Frame(self._program.functions[found.function].name, found.file, found.number)

    def text(self, frame: Frame) -> str:
        lines = source_lines(self._build.source_root, frame.file)
        return "".join("".join(lines[frame.line - 1 : frame.line]).split())

    def probes(self, frame: Frame) -> Coverage:
        line = self._line_at.get((frame.file, frame.line))
        return 0 if line is None else coverage_of(self._program.lines[line].probes)

    def runs_every_day(self, frame: Frame) -> bool:
        return bool(self._everyday & self.probes(frame))

    def culprit(self, frames: Sequence[Frame]) -> Frame | None:
        """The innermost frame of the server's that is no mere wrapper."""
        own = [frame for frame in frames if frame.line]
        blamable = (frame for frame in own if frame.function not in self._wrappers)
        return next(blamable, own[0] if own else None)

    def recursion(self, frames: Sequence[Frame]) -> Frame | None:
        """One frame of an endless recursion: the same one, wherever the stack ran out."""
        counts = Counter(frame for frame in frames if frame.line)
        return min((f for f, count in counts.items() if count >= RECURSION), key=str, default=None)

    def loop(self, frames: Sequence[Frame]) -> Frame | None:
        """Every sample of a loop may fall in a call that it makes; the flow graph tells which."""
        own = [frame for frame in frames if frame.line]
        looping = next(filter(self._is_in_loop, own), None)
        # The event loop is around everything, and is not what is stuck.
        if looping and not self.runs_every_day(looping):
            return looping
        return own[0] if own else None

    def _is_in_loop(self, frame: Frame) -> bool:
        line, blocks = self._line_at.get((frame.file, frame.line)), self._program.blocks
        for start in (index for index, block in enumerate(blocks) if line in block.lines):
            reached = list(blocks[start].successors)
            for block in reached:
                reached += (each for each in blocks[block].successors if each not in reached)
            if start in reached:
                return True
        return False

    @cached_property
    def _wrappers(self) -> set[str]:
        program = self._program
        sizes = Counter(line.function for line in program.lines)
        calls = {(callee, block.function) for block in program.blocks for callee in block.calls}
        callers = Counter(callee for callee, _ in calls)
        return {
            function.name
            for index, function in enumerate(program.functions)
            if sizes[index] <= FORWARDING_LINES
            or (sizes[index] <= WRAPPER_LINES and callers[index] >= WRAPPER_CALLERS)
        }


def _library(file: str) -> str:
    # A module that has been unloaded has no name any more.
    return STUB if not file or Path(file).parent.name == MODULES_FOLDER else Path(file).name
