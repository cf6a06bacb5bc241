"""The plugins of which a run has exactly one: target, coverage reader, analyser and executor."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from pathlib import Path
from random import Random
from signal import Signals
from typing import Protocol

from attrs import evolve, field, frozen
lazy import numpy as np
lazy from numpy.typing import NDArray

from coverage_coach.errors import CoachError
from coverage_coach.interfaces.grammar import Grammar, Hints
from coverage_coach.model.execution import Execution, Watch
from coverage_coach.model.program import Coverage, Program, Source
from coverage_coach.model.scenario import File, Framing, Launch, Option, Scenario, Tls


@frozen
class Sanitized:
    """The same server, built with sanitizers. Its coverage is not measured."""

    binary: Path
    #: The sanitizers' options, with which any report ends the server.
    variables: Mapping[str, str]


@frozen
class Build:
    """A server, built and ready to run. Its files live in the cache, never in the user's tree."""

    #: A hash of the source, the build arguments and the toolchain.
    id: str
    #: A hash of the source alone.
    source_id: str
    folder: Path
    #: What `Line.file` is relative to.
    source_root: Path
    #: Starts the plain coverage build, on which verdicts rest.
    plain: tuple[str, ...]
    #: Starts the build that also reports comparison operands. It has the same probes.
    search: tuple[str, ...]
    #: The only loadable modules that a scenario may use.
    modules: Path | None = None
    #: Variables that the server needs in order to run at all.
    variables: Mapping[str, str] = field(factory=dict)
    #: Whether a copy made by fork() works: one thread, and an event loop that survives it.
    forkable: bool = False
    #: Whether `search` can play again without starting again, for a server that is slow to start.
    #: If COACH_NEXT_PLAY is set, it does not exit after a play: it writes its coverage and calls
    #: access() on that path, which returns when the next play is to begin.
    warm: bool = False
    #: Options that the server itself listed when it was built, if its comparisons cannot be seen.
    option_names: tuple[str, ...] = ()
    #: If not empty, the server may read only these files and folders, and its scratch folder.
    #: For scenarios whose author is not trusted and is shown the log, which quotes what it read.
    readable: tuple[Path, ...] = ()
    #: Builds it with the named sanitizers, or finds that in the cache. None if it cannot be done.
    sanitize: Callable[[Sequence[str]], Sanitized] | None = field(default=None, eq=False)

    def sanitized(self, sanitizers: Sequence[str]) -> Sanitized:
        if self.sanitize is None:
            raise CoachError("this target cannot be built with sanitizers")
        return self.sanitize(sanitizers)


@frozen
class Setup:
    """What to add at the end of a launch to switch on one facility of the server."""

    options: tuple[Option, ...] = ()
    files: tuple[File, ...] = ()
    #: What clients must then use to connect; for a peer, what the player must answer with.
    tls: Tls | None = None
    #: Whether the server then dials `PEER_PORT`.
    dials: bool = False
    #: What clients must then wrap around their messages.
    framing: Framing | None = None


class Target(ABC):
    """The entry-point group `coverage_coach.target`: how to operate one server.

    It holds no scenario aimed at a line, and no list of the server's options. A subclass needs
    `protocol`, `reader`, `build` and `baseline`; each further member lets the search do more.
    """

    #: The names of the drivers to compose it with.
    protocol: str
    reader: str
    analyser: str | None = None
    executor: str = "lockstep"
    #: Where analysis starts: function names by role. The analyser defines the roles.
    roots: Mapping[str, Sequence[str]] = frozendict()
    #: The signals to which it does more than die, and the one that ends a scenario.
    signals: Sequence[str] = ()
    stop: Signals = Signals.SIGTERM
    #: Which of FILE, RESTART, PEER, TLS, FRAMING, MODULE and SOCKET (more listeners) it can set up.
    facilities: Sequence[Source] = ()
    #: The formats that `side_file` can write.
    file_formats: Sequence[str] = ()
    #: The versions of the protocol that it speaks; empty for all.
    dialects: Sequence[str] = ()
    #: The kinds of repair that it cannot run, each with the reason.
    cannot: Mapping[str, str] = frozendict()
    #: Listeners on these ports count first.
    ports: Sequence[int] = ()
    #: What `coach doctor` says when a check fails, by the check's name.
    advice: Mapping[str, str] = frozendict()
    #: The TARGET argument that a campaign records, if not the one that was typed.
    argument: str = ""
    #: The user's folder that it builds when it is given none.
    source: Path | None = None

    @classmethod
    def claim(cls, argument: str) -> Target | None:
        """The target for a TARGET argument that is no installed name, such as `NAME@VERSION`."""
        return None

    @abstractmethod
    def build(self, source: Path | None, arguments: Sequence[str]) -> Build:
        """Build the user's source, or the pinned release, or find that build in the cache."""

    @abstractmethod
    def baseline(self) -> Launch:
        """The launch of the baseline harness: one listener, open to everyone."""

    def read_config(self, path: Path) -> Launch:
        """The launch that a user's config file describes, with copies of the files it names."""
        raise CoachError("this target takes no --config")

    def config_files(self, options: Sequence[Option]) -> Sequence[File]:
        """The options in the server's own syntax, in the files that the baseline launch names."""
        return ()

    def setup(self, facility: Source, rng: Random, plain: bool = False) -> Setup:
        """A random way to switch on a facility; with `plain`, the simplest that works."""
        known = ", ".join(self.facilities) or "none"
        raise CoachError(f"this target has no facility '{facility}'; it has {known}")

    def side_file(self, format: str, name: str, rng: Random, hints: Hints) -> File:
        """A random file, mostly valid, that agrees with the names that the grammar uses."""
        known = ", ".join(self.file_formats) or "none"
        raise CoachError(f"this target has no file format '{format}'; it has {known}")


class Meter(Protocol):
    """Turns what one program leaves behind into coverage."""

    #: Arrays of 64-bit counters to collect from the process as it exits, each as (offset from the
    #: executable's load address, number of counters). Empty if the program writes files itself.
    spans: Sequence[tuple[int, int]]

    def variables(self, folder: Path) -> Mapping[str, str]:
        """The environment that makes the program write its coverage into `folder`."""

    def read(self, folder: Path, harvests: Sequence[NDArray[np.uint32]]) -> Coverage:
        """The coverage of one scenario. Removes any file that it read.

        There is one harvest for each process that exited: rows of (position, count) for the
        counters that are not zero, where positions run through all the spans in order.
        """

    def lines_at(self, addresses: NDArray[np.uint32]) -> NDArray[np.int32]:
        """The line at each offset from the executable's load address, or -1."""


class CoverageReader(Protocol):
    """The entry-point group `coverage_coach.reader`."""

    def program(self, build: Build) -> Program:
        """Every line, block, guard and arm, counted as the coverage tool counts them."""

    def meter(self, build: Build, command: Sequence[str]) -> Meter:
        """A meter for `build.plain` or `build.search`."""


class Analyser(Protocol):
    """The entry-point group `coverage_coach.analyser`."""

    def analyse(
        self, build: Build, program: Program, roots: Mapping[str, Sequence[str]]
    ) -> Program:
        """The same program, index for index, with calls, conditions and origins filled in."""


@frozen(eq=False)
class Subject:
    """The server under test, and everything that is known about it before a run."""

    target: Target
    grammar: Grammar
    reader: CoverageReader
    build: Build
    program: Program

    @property
    def cannot(self) -> Mapping[str, str]:
        """The kinds of repair that the target cannot run, each with the reason."""
        return self.target.cannot

    def launched_with(self, launch: Launch) -> Subject:
        """The same server, with the user's own launch as that of the baseline harness."""
        target = copy(self.target)
        target.baseline = lambda: launch  # type: ignore[method-assign]
        return evolve(self, target=target)

    def with_variables(self, variables: Mapping[str, str]) -> Subject:
        build = evolve(self.build, variables={**self.build.variables, **variables})
        return evolve(self, build=build)


class Executor(Protocol):
    """The entry-point group `coverage_coach.executor`. One process uses one at a time."""

    def __init__(self, subject: Subject) -> None: ...

    @staticmethod
    def isolate() -> None:
        """Confine and tune the calling process, for good. A worker calls this once, first."""

    def search(self, scenario: Scenario, watch: Watch | None = None) -> Execution:
        """Play as fast as possible. The result is a hint, never evidence."""

    def replay(self, scenario: Scenario, binary: Path | None = None) -> Execution:
        """Play in a newly started process of the plain build.

        With `binary`, play on the user's own build, which keeps its counters to itself.
        """

    def close(self) -> None: ...
