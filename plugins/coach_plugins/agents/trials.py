"""Scenarios that were played for an agent or a person, kept in the campaign's folder.

Nothing here is evidence: the verifier plays every submission anew.
"""

import hashlib
import json
import re
import tempfile
from itertools import islice
from pathlib import Path

from attrs import frozen

from coverage_coach import (
    CoachError,
    Coverage,
    Ending,
    Lab,
    Scenario,
    from_json,
    scenario_id,
    to_data,
)
from coverage_coach.commands import dialogue

FOLDER = "trials"
#: More than anybody pages through; one step can draw a hundred thousand replies.
MAX_TRANSCRIPT_LINES = 2000
_ID_LENGTH = 16


@frozen
class Trial:
    id: str
    scenario: Scenario
    ending: Ending
    detail: str
    #: The coverage, in hex.
    probes: str
    transcript: tuple[str, ...]
    log: str
    unfired_faults: int

    @property
    def coverage(self) -> Coverage:
        return int(self.probes, 16)


class Trials:
    def __init__(self, campaign: Path, build: str) -> None:
        self._folder, self._build = campaign / FOLDER, build

    def play(self, scenario: Scenario, lab: Lab) -> Trial:
        """Raises CoachError if the executor refuses the scenario."""
        identity = self._id_of(scenario)
        # A time-out or a failure of the tool may not happen a second time.
        if (earlier := self.find(identity)) and earlier.ending.counts:
            return earlier
        (execution,) = lab.replay([scenario])
        said = dialogue(scenario, execution, lab.subject.grammar)
        transcript = [f"{step}: {words}" for step, words in islice(said, MAX_TRANSCRIPT_LINES)]
        if next(said, None):
            transcript.append(f"(only the first {MAX_TRANSCRIPT_LINES} lines are kept)")
        trial = Trial(
            identity,
            scenario,
            execution.ending,
            execution.detail,
            f"{execution.coverage:x}",
            tuple(transcript),
            execution.log,
            execution.unfired_faults,
        )
        self._keep(trial)
        return trial

    def find(self, identity: str) -> Trial | None:
        """None too for a file that is damaged, is a link, or was made with another build."""
        path = self._folder / f"{identity}.json"
        if not re.fullmatch(f"[0-9a-f]{{{_ID_LENGTH}}}", identity) or path.is_symlink():
            return None
        try:
            trial = from_json(path.read_text(), Trial)
        except OSError, ValueError, CoachError, ExceptionGroup:
            return None
        return trial if self._id_of(trial.scenario) == identity else None

    def _id_of(self, scenario: Scenario) -> str:
        named = f"{self._build} {scenario_id(scenario)}"
        return hashlib.sha256(named.encode()).hexdigest()[:_ID_LENGTH]

    def _keep(self, trial: Trial) -> None:
        """Whole or not at all, since several agents may share a campaign."""
        try:
            self._folder.mkdir(exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=self._folder, delete=False) as file:
                json.dump(to_data(trial), file)
            Path(file.name).replace(self._folder / f"{trial.id}.json")
        except OSError as error:
            raise CoachError(f"cannot keep coverage in {self._folder}: {error.strerror}") from None
