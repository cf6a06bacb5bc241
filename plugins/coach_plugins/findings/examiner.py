"""Plays scenarios on a server's builds, and says what each play shows."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Self

import structlog

from coach_plugins.findings.stacks import Stacks
from coach_plugins.findings.symptoms import Observation, observe
from coach_plugins.gcc.sanitized import SANITIZER_VARIABLES
from coverage_coach import (
    CoachError,
    Ending,
    Execution,
    Lab,
    Sanitized,
    Scenario,
    Subject,
    in_baseline_harness,
)

log = structlog.get_logger()

#: What a lab hands a worker at a time, and so the least that keeps each of them busy.
BATCH = 32

#: Symbols are looked up once here rather than by each report, which takes ten plays' time.
#: Undefined behaviour and leaks do not end a play, so that one cannot hide the next.
_QUIET = "symbolize=0:exitcode=0:max_leaks=24"
_OPTIONS = {
    "ASAN_OPTIONS": _QUIET,
    "LSAN_OPTIONS": _QUIET,
    "UBSAN_OPTIONS": "symbolize=0:halt_on_error=0",
}
_NO_LEAK_CHECK = "LeakSanitizer has encountered a fatal error"


class Examiner:
    """A context manager. Without sanitizers, `sanitized` plays on the plain build."""

    def __init__(
        self,
        subject: Subject,
        make_lab: Callable[[Subject], Lab],
        sanitizers: Sequence[str] = (),
        binary: Path | None = None,
    ) -> None:
        """The user's own `binary` takes the place of the sanitized build."""
        self.subject, self.sanitizers = subject, tuple(sanitizers)
        self._make_lab = make_lab
        built = Sanitized(binary, SANITIZER_VARIABLES) if binary else None
        if sanitizers and not built:
            built = subject.build.sanitized(sanitizers)
        self.binary = built.binary if built else None
        self._variables = {
            name: f"{value}:{_OPTIONS.get(name, '')}"
            for name, value in (built.variables.items() if built else ())
        }

    def __enter__(self) -> Self:
        self.lab = self._make_lab(self.subject.with_variables(self._variables))
        try:
            self._try_sanitizers()
            self.stacks = self._read_stacks()
        except BaseException:
            self.lab.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.lab.__exit__()

    def _try_sanitizers(self) -> None:
        if self.binary is None:
            return
        (idle,) = self.lab.replay([Scenario(self.subject.target.baseline())], self.binary)
        if _NO_LEAK_CHECK in idle.log:
            log.warning("leaks are not looked for: that takes ptrace, which this machine forbids")
            self.lab.__exit__()
            options = {name: f"{value}:detect_leaks=0" for name, value in self._variables.items()}
            self.lab = self._make_lab(self.subject.with_variables(options))
        elif idle.ending in (Ending.TOOL_FAILED, Ending.REFUSED_TO_START):
            said = idle.log.strip().rpartition("\n")[2]
            raise CoachError(f"{self.binary} does not start: {said or idle.detail}")

    def _read_stacks(self) -> Stacks:
        grammar, launch = self.subject.grammar, self.subject.target.baseline()
        usual = [in_baseline_harness(launch, grammar.decode(d)) for d in grammar.default_corpus()]
        everyday = 0
        for execution in self.lab.replay(usual):
            everyday |= execution.coverage
        return Stacks(self.subject, everyday, [self.binary] if self.binary else [])

    def plain(self, scenarios: Sequence[Scenario]) -> list[Observation]:
        return self._observed(scenarios, self.lab.replay(scenarios))

    def sanitized(self, scenarios: Sequence[Scenario]) -> list[Observation]:
        return self._observed(scenarios, self.lab.replay(scenarios, self.binary))

    def hurried(self, scenarios: Sequence[Scenario]) -> list[Observation]:
        """On the search's path, which gives up on a hang ten times sooner. It proves nothing."""
        return self._observed(scenarios, self.lab.search(scenarios))

    def _observed(
        self, scenarios: Sequence[Scenario], executions: Iterable[Execution]
    ) -> list[Observation]:
        pairs = zip(scenarios, executions, strict=True)
        return [observe(scenario, execution, self.stacks) for scenario, execution in pairs]
