"""What a user asks of one run."""

import json
from pathlib import Path
from typing import Any

from attrs import asdict, evolve, frozen

from coverage_coach.errors import CoachError
from coverage_coach.storage.ledger import Ledger
from coverage_coach.storage.queries import last_seen

DEFAULT_CAMPAIGN = Path("coach-out")
DEFAULT_BUDGET_SECONDS = 60


@frozen
class Settings:
    target: str
    campaign: Path = DEFAULT_CAMPAIGN
    source: Path | None = None
    corpus: tuple[Path, ...] = ()
    regions: tuple[str, ...] = ()
    #: Wall seconds after the build and the analysis.
    budget: float = DEFAULT_BUDGET_SECONDS
    #: A budget in executions, in place of the one in seconds.
    executions: int | None = None
    build_arguments: tuple[str, ...] = ()
    jobs: int = 1
    #: The address of a scheduler whose workers take the place of local ones.
    cluster: str | None = None
    seed: int = 0
    plugins: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    #: Settings for plugins. Each reads PLUGIN.SETTING=VALUE.
    assignments: tuple[str, ...] = ()
    #: The server config that the user fuzzes with.
    config: Path | None = None
    #: Coverage measured elsewhere; what it covers is left alone.
    coverage: Path | None = None
    #: A file of regions that are not worth covering.
    ignore: Path | None = None
    #: Work on the lines that have changed since this git revision.
    changed_since: str | None = None
    #: Sanitizers with which to replay what the run keeps.
    sanitize: tuple[str, ...] = ()
    #: False to stop after the diagnosis.
    repair: bool = True

    def describe(self) -> dict[str, Any]:
        # A later run, in any working folder, finds the source through these two.
        placed = evolve(
            self, campaign=self.campaign.resolve(), source=self.source and self.source.absolute()
        )
        return asdict(
            placed, value_serializer=lambda _, __, v: str(v) if isinstance(v, Path) else v
        )

    def continuing(self, ledger: Ledger) -> "Settings":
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
