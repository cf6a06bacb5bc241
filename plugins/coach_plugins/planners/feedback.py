"""Plans from what rejections showed: solve the operands seen, or doubt the diagnosis."""

from collections.abc import Iterator

from coverage_coach import BlockerClass, Goal, Guard, Intervention, Repair, hookimpl

#: After this many rejections the diagnosis is in doubt, and other rungs get their turn.
DOUBT_AFTER = 3
#: Only the latest are read, so that planning costs no more late in a long campaign.
TELLING_ATTEMPTS = 6

_OTHER_RUNGS = (
    *(Repair.SET_FIELD, Repair.CHANGE_OPENING, Repair.INSERT_MESSAGES, Repair.ADD_CLIENT),
    *(Repair.WAIT, Repair.SET_OPTION, Repair.COMBINE, Repair.INJECT_FAULT, Repair.FRAME),
)


def _is_magic(guard: Guard) -> bool:
    """Chance will not hit on it. The size of a field, such as 65535, is a limit and no magic."""
    numbers = (abs(number) for number in guard.numbers)
    return bool(guard.strings or any(n > 255 and n & (n + 1) and n & (n - 1) for n in numbers))


@hookimpl
def coach_plan(goal: Goal) -> Iterator[Intervention]:
    deficit, attempts, program = goal.deficit, goal.attempts, goal.subject.program
    guard = None if deficit.arm is None else program.guards[program.arms[deficit.arm].guard]
    # Zero and one are mostly flags and results, which no solver can set directly.
    telling = guard and (
        guard.strings or "cmp(" in guard.condition or any(abs(n) > 1 for n in guard.numbers)
    )
    closest = (attempt.verdict.closest for attempt in attempts[-TELLING_ATTEMPTS:])
    operands = {each for came in closest if came for each in came.operands}
    if telling or operands:
        weight = 0.6 if telling else 0.4 if len(operands) > 1 else 0.1
        weight = 1 if guard and (_is_magic(guard) or len(guard.arms) > 2) else weight
        yield Intervention(Repair.SOLVE, deficit.id, weight=weight)
    yield Intervention(Repair.EXPLORE, deficit.id, weight=0.4 if attempts else 0.1)
    # A fault takes few candidates to rule out, and on this rung it hides no lower one.
    if attempts and goal.blocker.blocker_class is BlockerClass.ENVIRONMENT:
        yield Intervention(Repair.INJECT_FAULT, deficit.id, weight=0.5)
    if len(attempts) >= DOUBT_AFTER:
        yield from (Intervention(repair, deficit.id, weight=0.12) for repair in _OTHER_RUNGS)
