"""Plans from the blocker's class and subtype, whichever classifier gave them."""

from collections.abc import Iterator

from coverage_coach import BlockerClass, Goal, Intervention, Repair, hookimpl

#: A class covers the whole route to a region; the guard in hand may need something else.
TRUST = 0.6

_BY_CLASS = {
    BlockerClass.GRAMMAR: (Repair.SET_FIELD, Repair.INSERT_MESSAGES, Repair.MALFORM),
    BlockerClass.SEED: (Repair.CHANGE_OPENING, Repair.SET_FIELD, Repair.MALFORM),
    BlockerClass.STATE: (Repair.INSERT_MESSAGES, Repair.SET_FIELD, Repair.REPEAT),
    BlockerClass.HARNESS: (Repair.ADD_CLIENT, Repair.WAIT, Repair.SOCKET, Repair.SIGNAL),
    BlockerClass.ENVIRONMENT: (Repair.SET_OPTION,),
    BlockerClass.UNKNOWN: (Repair.INSERT_MESSAGES, Repair.CHANGE_OPENING, Repair.ADD_CLIENT),
}
_BY_SUBTYPE = {
    "config": (Repair.SET_OPTION, Repair.RELOAD),
    "file": (Repair.SUPPLY_FILE, Repair.RELOAD),
    "flag": (Repair.SET_FLAG,),
    "variable": (Repair.SET_VARIABLE,),
    "restart": (Repair.RESTART,),
    "peer": (Repair.PLAY_PEER,),
    "tls": (Repair.USE_TLS,),
    "framing": (Repair.FRAME,),
    "module": (Repair.LOAD_MODULE,),
    "fault": (Repair.INJECT_FAULT,),
}


@hookimpl
def coach_plan(goal: Goal) -> Iterator[Intervention]:
    blocker = goal.blocker
    opinions = {(blocker.blocker_class, blocker.subtype): max(blocker.confidence, 0.5)}
    for evidence in blocker.evidence:
        opinions.setdefault((evidence.blocker_class, evidence.subtype), evidence.weight / 2)
    for (blocker_class, subtype), weight in opinions.items():
        repairs = _BY_SUBTYPE.get(subtype, _BY_CLASS[blocker_class])
        for position, repair in enumerate(repairs):
            yield Intervention(repair, goal.deficit.id, weight=TRUST * weight / (1 + position))
