"""What it takes to run some code or to produce some value."""

from functools import cache
from typing import NamedTuple

from coverage_coach import Source

#: How far from the plainest run each source is. An opening ranks with any other message, since
#: only the starting corpus tells whether it is new. A fault comes last: its coverage counts apart.
WIRE, EARLIER, HARNESS, LAUNCH, FAULT = range(1, 6)
_LEVELS = {
    Source.MESSAGE: WIRE,
    Source.OPENING: WIRE,
    Source.HISTORY: EARLIER,
    Source.OTHER_CLIENT: HARNESS,
    Source.CLOCK: HARNESS,
    Source.SIGNAL: HARNESS,
    Source.SOCKET: HARNESS,
    Source.CALL: FAULT,
}
FACILITIES = (Source.FILE, Source.RESTART, Source.PEER, Source.TLS, Source.MODULE)


class Cause(NamedTuple):
    """The hardest thing on the easiest way."""

    #: Whether the way rests on a step for which the analysis found no reason.
    doubtful: bool
    level: int
    source: Source | None
    #: For a facility: the option that switches it on.
    name: str
    #: The facility that has to be on as well.
    within: Source | None


FREE = Cause(False, 0, None, "", None)
DOUBT = FREE._replace(doubtful=True)


@cache
def cause(source: Source, name: str = "") -> Cause:
    within = source if source in FACILITIES else None
    return Cause(False, _LEVELS.get(source, LAUNCH), source, name, within)


def effort(needs: Cause) -> int:
    """Orders causes, easiest first. Among launches, a facility is harder and a module hardest."""
    extra = (needs.within is not None) + (needs.within is Source.MODULE)
    return (needs.doubtful * (FAULT + 1) + needs.level) * 3 + extra


def both(main: Cause, other: Cause) -> Cause:
    """The harder of two things that are both needed. `main` wins a tie."""
    if other is FREE or other == main:
        return main
    if other.level > main.level:
        main, other = other, main
    elif other.level == main.level == LAUNCH and not main.name:
        if main.source is Source.OPTION or main.source is Source.FLAG:
            main, other = other, main
        elif other.source is Source.OPTION or other.source is main.source:
            main = main._replace(name=other.name)
    if other.doubtful > main.doubtful or (other.within and not main.within):
        return Cause(main.doubtful or other.doubtful, *main[1:4], main.within or other.within)
    return main
