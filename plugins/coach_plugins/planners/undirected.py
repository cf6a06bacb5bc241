"""Plans every kind of repair, anywhere, with no regard for the diagnosis.

It is the control for measuring what diagnosis is worth: `--plugins undirected`.
"""

from collections.abc import Iterator

from coverage_coach import Goal, Intervention, Repair, hookimpl

OPT_IN = True


@hookimpl
def coach_plan(goal: Goal) -> Iterator[Intervention]:
    for repair in Repair:
        if repair not in (Repair.LOWER, Repair.SUBMITTED):
            yield Intervention(repair, goal.deficit.id, aimed=False)
