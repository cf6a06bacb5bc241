"""A campaign with its server at hand: what the names that agents and people give stand for."""

import site
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Self

from attrs import evolve, frozen

from coach_plugins.agents.approach import Routes
from coach_plugins.agents.paging import printable
from coach_plugins.agents.trials import Trial, Trials
from coach_plugins.agents.views import Views
from coverage_coach import (
    CampaignReader,
    CoachError,
    Coverage,
    Deficit,
    DeficitMaker,
    Entry,
    Lab,
    Record,
    Scenario,
    Subject,
    cache_root,
    from_json,
    open_campaign,
    resolve_regions,
    split_location,
)

#: The coverage id of all the stored scenarios together.
WHOLE_CAMPAIGN = "campaign"
#: What servers and their libraries read in order to run at all.
_SYSTEM_FILES = (
    "/usr",
    "/lib",
    "/sys",
    "/etc/ssl/certs",
    "/dev/null",
    "/dev/random",
    "/dev/urandom",
)


@frozen
class Played:
    """What a coverage id stands for. The whole campaign has no one scenario."""

    coverage: Coverage
    scenario: Scenario | None


class Desk:
    """A context manager. It follows the campaign as runs and other agents add to it."""

    def __init__(self, folder: Path, in_hand: Deficit | None = None) -> None:
        """`in_hand` is a deficit that a run is working on, and may not have recorded yet."""
        self.folder, self._in_hand = folder, in_hand
        with open_campaign(folder) as reader:
            self.subject = _sealed(reader.subject())
            self._began = _beginning(reader)
        self.views = Views(self.subject)
        self._trials = Trials(folder, self.subject.build.id)
        self._maker = DeficitMaker(self.subject)
        self._corpus: list[Entry] = []
        self._covered: Coverage = 0
        self._counted = 0
        self._deficits: tuple[object, list[Record]] = None, []
        self._closing = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    @cached_property
    def lab(self) -> Lab:
        with self.reading() as reader:
            return self._closing.enter_context(reader.lab(self.subject))

    @cached_property
    def routes(self) -> Routes:
        return Routes(self.subject.program)

    @contextmanager
    def reading(self) -> Iterator[CampaignReader]:
        with open_campaign(self.folder) as reader:
            if _beginning(reader) != self._began:
                raise CoachError(
                    f"another campaign has taken the place of the one in {self.folder}; "
                    "restart this server"
                )
            yield reader

    def corpus(self) -> list[Entry]:
        with self.reading() as reader:
            self._corpus += reader.corpus(skip=len(self._corpus))
        return self._corpus

    def covered(self) -> Coverage:
        """By all the stored scenarios together."""
        with self.reading() as reader:
            for coverage in reader.coverages(skip=self._counted):
                self._counted += 1
                self._covered |= coverage
        return self._covered

    def open_deficits(self) -> list[Record]:
        with self.reading() as reader:
            (newest,) = next(reader.rows("SELECT max(id) FROM progress"))
            if self._deficits[0] != newest:
                self._deficits = newest, list(reader.deficits())
        return self._deficits[1]

    def deficit(self, name: str) -> Deficit:
        """By its id, or as the line at FILE:LINE."""
        name = name.strip()
        if self._in_hand and name in (self._in_hand.id, self._in_hand.location):
            return self._in_hand
        if split_location(name):
            (line,) = resolve_regions(self.subject.program, [name])
            found = self._maker.for_line(line)
        else:
            with self.reading() as reader:
                row = next(
                    reader.rows("SELECT record FROM deficits WHERE id = ?", printable(name)), None
                )
            if row is None:
                raise CoachError(f"{name!r} is neither FILE:LINE nor the id of a deficit")
            found = from_json(row["record"], Deficit)
        with self.reading() as reader:
            # The guard in the way changes as coverage grows.
            for (arm,) in reader.rows(
                "SELECT arm FROM gaps WHERE survey = (SELECT max(id) FROM surveys) AND deficit = ?",
                found.id,
            ):
                return evolve(found, arm=arm)
        return found

    def play(self, scenario: Scenario) -> Trial:
        return self._trials.play(scenario, self.lab)

    def played(self, identity: str) -> Played:
        """By the id of a trial, or of an execution or a scenario in the ledger."""
        identity = identity.strip()
        if identity == WHOLE_CAMPAIGN:
            return Played(self.covered(), None)
        if trial := self._trials.find(identity):
            return Played(trial.coverage, trial.scenario)
        with self.reading() as reader:
            for (execution,) in reader.rows(
                "SELECT id FROM executions WHERE id = ?1 OR scenario = ?1 LIMIT 1",
                printable(identity),
            ):
                if stored := reader.execution(execution):
                    return Played(stored.coverage, reader.scenario(stored.scenario))
        raise CoachError(
            f"nothing has the id {identity!r}; give the id of an execution or a scenario in this "
            f"campaign, or {WHOLE_CAMPAIGN!r} for all that it covers"
        )

    def scenario(self, identity: str) -> Scenario:
        if (scenario := self.played(identity).scenario) is None:
            raise CoachError(f"{WHOLE_CAMPAIGN!r} is not one scenario; give the id of one")
        return scenario


def _sealed(subject: Subject) -> Subject:
    """A scenario may name any file as a config, and the log would quote it to the agent."""
    interpreter = (sys.prefix, sys.base_prefix, site.getusersitepackages())
    readable = (cache_root(), *map(Path, (*_SYSTEM_FILES, *interpreter)))
    return evolve(subject, build=evolve(subject.build, readable=readable))


def _beginning(reader: CampaignReader) -> tuple[object, ...]:
    return tuple(next(reader.rows("SELECT * FROM runs, campaign ORDER BY id LIMIT 1")))
