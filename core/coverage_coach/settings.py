"""What a user asks of one run."""

import json
import math
from collections.abc import Iterable
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from attrs import asdict, evolve, field, frozen
from attrs.converters import optional

from coverage_coach.errors import CoachError
from coverage_coach.storage.ledger import Ledger
from coverage_coach.storage.queries import last_seen
from coverage_coach.working.jobs import MAX_JOBS

DEFAULT_CAMPAIGN = Path("coach-out")
DEFAULT_BUDGET_SECONDS = 60

_AnyPath = str | PathLike[str]


def _text(given: _AnyPath) -> str:
    """With `fspath` itself as the converter, mypy refuses a caller's `Path`."""
    return fspath(given)


def _paths(given: _AnyPath | Iterable[_AnyPath]) -> tuple[Path, ...]:
    return (Path(given),) if isinstance(given, str | PathLike) else tuple(map(Path, given))


def _texts(given: str | Iterable[str]) -> tuple[str, ...]:
    """A string on its own is one item, and not its letters."""
    return (given,) if isinstance(given, str) else tuple(given)


@frozen
class Settings:
    target: str = field(converter=_text)
    campaign: Path = field(default=DEFAULT_CAMPAIGN, converter=Path)
    source: Path | None = field(default=None, converter=optional(Path))
    corpus: tuple[Path, ...] = field(default=(), converter=_paths)
    regions: tuple[str, ...] = field(default=(), converter=_texts)
    #: Wall seconds after the build and the analysis.
    budget: float = DEFAULT_BUDGET_SECONDS
    #: A budget in executions, in place of the one in seconds.
    executions: int | None = None
    build_arguments: tuple[str, ...] = field(default=(), converter=_texts)
    jobs: int = 1
    #: The address of a scheduler whose workers take the place of local ones.
    cluster: str | None = None
    seed: int = 0
    plugins: tuple[str, ...] = field(default=(), converter=_texts)
    without: tuple[str, ...] = field(default=(), converter=_texts)
    #: Settings for plugins. Each reads PLUGIN.SETTING=VALUE.
    assignments: tuple[str, ...] = field(default=(), converter=_texts)
    #: The server config that the user fuzzes with.
    config: Path | None = field(default=None, converter=optional(Path))
    #: Coverage measured elsewhere; what it covers is left alone.
    coverage: Path | None = field(default=None, converter=optional(Path))
    #: A file of regions that are not worth covering.
    ignore: Path | None = field(default=None, converter=optional(Path))
    #: Work on the lines that have changed since this git revision.
    changed_since: str | None = None
    #: Sanitizers with which to replay what the run keeps.
    sanitize: tuple[str, ...] = field(default=(), converter=_texts)
    #: False to stop after the diagnosis.
    repair: bool = True

    def __attrs_post_init__(self) -> None:
        budget, executions, jobs = self.budget, self.executions, self.jobs
        if not (isinstance(budget, int | float) and 0 < budget < math.inf):
            raise CoachError(f"budget must be a number of seconds above 0, not {budget!r}")
        if not (executions is None or (isinstance(executions, int) and executions > 0)):
            raise CoachError(f"executions must be a whole number above 0, not {executions!r}")
        if not (isinstance(jobs, int) and 1 <= jobs <= MAX_JOBS):
            raise CoachError(f"jobs must be a whole number from 1 to {MAX_JOBS}, not {jobs!r}")

    def describe(self) -> dict[str, Any]:
        # A later run, in any working folder, finds the source through these two.
        placed = evolve(
            self, campaign=self.campaign.resolve(), source=self.source and self.source.absolute()
        )
        return asdict(
            placed, value_serializer=lambda _, __, v: str(v) if isinstance(v, Path) else v
        )

    def continuing(self, ledger: Ledger) -> Settings:
        """With the campaign's own source and build arguments where none are given."""
        stored = ledger.row("SELECT * FROM campaign")
        if stored is None:
            return self
        # A file that describes a server may move. Whether it is the same shows in the build.
        if stored["target"] != self.target and not (
            "/" in stored["target"] and _is_path(self.target)
        ):
            raise CoachError(
                f"the campaign in {ledger.folder} was made for {stored['target']}; choose another "
                f"--campaign for {self.target}"
            )
        source = last_seen(ledger, "source")
        return evolve(
            self,
            source=self.source or (Path(source) if source else None),
            build_arguments=self.build_arguments or tuple(json.loads(stored["build_arguments"])),
        )


def _is_path(target: str) -> bool:
    return "/" in target or Path(target).is_file()
