"""What a contestant is given, and what it hands back."""

import json
from pathlib import Path

import cattrs
from attrs import Factory, frozen


@frozen
class Entry:
    """One run of one contestant."""

    contestant: str
    #: None for a contestant that runs once.
    seed: int | None
    #: Seconds; None for a contestant that runs to its own end.
    budget: float | None
    work: Path

    @property
    def name(self) -> str:
        return self.contestant if self.seed is None else f"{self.contestant}-{self.seed}"

    @property
    def folder(self) -> Path:
        return self.work / self.name

    @property
    def saved(self) -> Path:
        return self.work / f"{self.name}.json"


@frozen
class Count:
    lines: int
    branches: int
    core_branches: int


@frozen
class Point:
    seconds: float
    lines: int
    branches: int


@frozen
class Result:
    budget: float | None
    #: What the build has, what was reached, and what was reached with no injected fault.
    total: Count
    covered: Count
    without_faults: Count
    #: In order of time.
    curve: list[Point]
    executions: int | None = None
    peak_memory: int | None = None
    peak_worker_memory: int | None = None
    #: The contestant's own account of its run.
    reported: dict = Factory(dict)
    #: Whatever a reader of these figures should know.
    notes: list[str] = Factory(list)

    @property
    def seconds(self) -> float:
        return self.curve[-1].seconds

    def seconds_to(self, lines: int) -> float | None:
        return next((point.seconds for point in self.curve if point.lines >= lines), None)

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(cattrs.unstructure(self), indent=1))

    @classmethod
    def load(cls, path: Path) -> Result:
        return cattrs.structure(json.loads(path.read_text()), cls)
