"""The options, marks and fixtures of exported tests."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

import pytest

from coach_plugins.findings.examiner import Examiner
from coach_plugins.findings.records import Kind
from coach_plugins.findings.reports import read_reports
from coach_plugins.findings.symptoms import Observation
from coach_plugins.regression.replies import Said, said
from coach_plugins.regression.writing import SCENARIO_FOLDER, SUITE_FILE
from coverage_coach import CoachError, Lab, Scenario, parse_scenario, read_input
from coverage_coach.running import Composition

SHOWN_LOG_LINES = 12

_MARKS = (
    "virtual_time: lets time pass, on a virtual clock",
    "faults: fails a library call",
    "finding: fails until a known bug is fixed",
    "sanitizers: shows its bug only on a sanitized build",
)
#: What is in a binary that can report each kind of bug.
_INSTRUMENTS = {
    Kind.CRASH: (b"__asan_init",),
    Kind.UNDEFINED: (b"__ubsan_handle",),
    Kind.LEAK: (b"__asan_init", b"__lsan_init"),
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("coverage-coach")
    group.addoption(
        "--binary",
        type=Path,
        default=os.environ.get("COACH_BINARY") or None,
        help="A server that you built.",
    )
    group.addoption("--source", type=Path, help="The server's source, to build and test.")


def pytest_configure(config: pytest.Config) -> None:
    for mark in _MARKS:
        config.addinivalue_line("markers", mark)


class Server:
    """The server under test, for the tests in one folder."""

    def __init__(
        self, folder: Path, source: Path | None, binary: Path | None, stack: ExitStack
    ) -> None:
        suite = json.loads(read_input(folder / SUITE_FILE))
        recorded = suite["source"] and folder / suite["source"]
        # Beside a binary, source is needed only for the headers of the modules that tests load.
        if source is None and recorded and (binary is None or recorded.exists()):
            source = recorded
        self._folder, self._binary, self._stack = folder, binary and binary.absolute(), stack
        self._composition = Composition(suite["target"])
        self._subject = self._composition.subject(source, suite["build_arguments"], analyse=False)
        self._examiners: dict[tuple[str, ...], Examiner] = {}
        self._examiner(())

    def _examiner(self, sanitizers: Sequence[str]) -> Examiner:
        key = () if self._binary else tuple(sanitizers)
        if key not in self._examiners:
            examiner = Examiner(self._subject, partial(Lab, self._composition), key, self._binary)
            self._examiners[key] = self._stack.enter_context(examiner)
        return self._examiners[key]

    def _play(self, name: str, sanitizers: Sequence[str] = ()) -> tuple[Scenario, Observation]:
        __tracebackhide__ = True
        path = self._folder / SCENARIO_FOLDER / f"{name}.json"
        scenario = parse_scenario(read_input(path), self._subject.grammar, str(path))
        (seen,) = self._examiner(sanitizers).sanitized([scenario])
        if not seen.execution.ending.counts:
            pytest.fail(_failure(seen), pytrace=False)
        if seen.execution.unfired_faults:
            pytest.skip("this build does not make the call that the scenario fails")
        return scenario, seen

    def replies(self, name: str) -> list[Said]:
        """Fails the test if the server crashes or hangs."""
        scenario, seen = self._play(name)
        return said(scenario, seen.execution, self._subject.grammar)

    def expect_fixed(
        self, name: str, kind: str, function: str, sanitizers: Sequence[str] = ()
    ) -> None:
        """Fails if the server dies, or if a sanitizer still reports this kind of bug there."""
        __tracebackhide__ = True
        _, seen = self._play(name, sanitizers)
        for report in read_reports(seen.execution.log):
            frames = self._examiner(sanitizers).stacks.frames(next(iter(report.stacks.values())))
            names = {frame.function for frame in frames if frame.function}
            # A stripped binary names no function, and so cannot clear this one.
            if report.kind == kind and (function in names or not names):
                pytest.fail(f"{report.error} in {function}", pytrace=False)
        if sanitizers and self._binary:
            program = self._binary.read_bytes()
            if not any(instrument in program for instrument in _INSTRUMENTS[Kind(kind)]):
                pytest.skip(f"it takes a binary built with -fsanitize={','.join(sanitizers)}")


def _failure(seen: Observation) -> str:
    execution, symptom = seen.execution, seen.fatal
    lines = [f"{execution.ending}: {symptom.title if symptom else execution.detail}"]
    for stack in symptom.stacks if symptom else ():
        lines += (f"  {stack.label} {frame.function} ({frame})" for frame in stack.frames)
    if not (symptom and symptom.site):
        lines += execution.log.splitlines()[-SHOWN_LOG_LINES:]
    return "\n".join(lines)


@pytest.fixture(scope="session")
def servers(pytestconfig: pytest.Config) -> Iterator[Callable[[Path], Server]]:
    source, binary = pytestconfig.getoption("--source"), pytestconfig.getoption("--binary")
    with ExitStack() as stack:
        yield cache(lambda folder: Server(folder, source, binary, stack))


@pytest.fixture
def server(request: pytest.FixtureRequest, servers: Callable[[Path], Server]) -> Server:
    try:
        return servers(request.path.parent)
    except CoachError as error:
        pytest.exit(str(error), returncode=pytest.ExitCode.USAGE_ERROR)
