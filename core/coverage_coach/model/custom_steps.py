"""Steps that plugins add. They become built-in steps before anything is played or stored.

So every executor, exporter and report can handle them, with or without the plugin.
"""

from collections.abc import Iterable, Iterator
from itertools import islice

from attrs import frozen

from coverage_coach.errors import CoachError
from coverage_coach.model.scenario import Scenario, Step

#: Stops an expansion that never ends.
MAX_STEPS = 100_000


@frozen
class CustomStep(Step):
    """Subclass it as a frozen attrs class, and give it a `kind` for use in scenario files."""

    def expand(self) -> Iterable[Step]:
        """The steps that this one stands for. They may be custom steps in turn."""
        raise NotImplementedError(f"{type(self).__name__} has no `expand`")


def is_built_in(step: type) -> bool:
    return step.__module__ == Step.__module__ and hasattr(step, "kind")


def _flattened(steps: Iterable[Step]) -> Iterator[Step]:
    for step in steps:
        if isinstance(step, CustomStep):
            yield from _flattened(step.expand())
        elif is_built_in(type(step)):
            yield step
        else:
            raise CoachError(f"a {type(step).__name__} is neither a built-in step nor a CustomStep")


def expanded(scenario: Scenario) -> Scenario:
    """The same scenario, in built-in steps alone."""
    most = len(scenario.steps) + MAX_STEPS
    steps = tuple(islice(_flattened(scenario.steps), most + 1))
    if len(steps) > most:
        raise CoachError(f"its custom steps expand to more than {MAX_STEPS:,} steps")
    return Scenario(scenario.launch, steps)
