"""Plans from where the guard's operands come from."""

from collections.abc import Iterator

from coach_plugins.repairs import REPAIRS_FOR
from coverage_coach import Goal, Intervention, Origin, Repair, Source, hookimpl

#: Each further repair for the same origin is this much less likely to be the right one.
INDIRECTNESS = 0.5

_NAMED = (Source.OPTION, Source.FLAG, Source.VARIABLE, Source.SIGNAL)
#: Sources for which the write itself is the thing to bring about.
_WRITTEN = (
    *(Source.OPENING, Source.HISTORY, Source.OTHER_CLIENT, Source.OPTION, Source.FILE),
    *(Source.PEER, Source.TLS, Source.FRAMING, Source.MODULE, Source.RESTART, Source.SIGNAL),
)


@hookimpl
def coach_plan(goal: Goal) -> Iterator[Intervention]:
    if goal.deficit.arm is None:
        return
    program, deficit = goal.subject.program, goal.deficit.id
    for origin in program.arms[goal.deficit.arm].origins:
        # Only a name changes what a builder does, so other origins of one source are one plan.
        about: Origin | None = origin if origin.source in _NAMED and origin.name else None
        for position, repair in enumerate(REPAIRS_FOR[origin.source]):
            yield Intervention(repair, deficit, about, origin.weight * INDIRECTNESS**position)
        if origin.source in _WRITTEN and origin.line is not None:
            yield Intervention(Repair.COMBINE, deficit, origin, origin.weight * INDIRECTNESS)
