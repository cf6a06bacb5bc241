"""Guards that wait for what one connection cannot do."""

from collections.abc import Iterator

from coach_plugins.classifiers.hypotheses import hypotheses
from coverage_coach import BlockerClass, Case, Evidence, Source, hookimpl

#: The subtype, the reason and what is needed.
_WORDS = {
    Source.OTHER_CLIENT: (
        "clients",
        "{0.depends_on} other connections{0.writer}, and the harness opens only one",
        "another client or a reconnection, after which {0.case.goal}",
    ),
    Source.CLOCK: (
        "time",
        "{0.case.test} depends on the clock, and in the harness no time passes",
        "time to pass until {0.case.goal}",
    ),
    Source.SIGNAL: (
        "signal",
        "{0.depends_on} {1}{0.writer}, which the harness never sends",
        "{1}",
    ),
    Source.SOCKET: (
        "socket",
        "{0.case.test} depends on how the client uses its socket, and the harness sends whole "
        "messages, reads every reply and closes cleanly",
        "a client that stalls, splits a message or resets",
    ),
}


@hookimpl
def coach_classify(case: Case) -> Iterator[Evidence]:
    for found in hypotheses(case, _WORDS):
        subtype, *phrases = _WORDS[found.origin.source]
        reason, needs = (each.format(found, found.origin.name or "a signal") for each in phrases)
        yield found.evidence(BlockerClass.HARNESS, subtype, reason, needs)
