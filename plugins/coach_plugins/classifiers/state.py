"""Guards that read what earlier messages on the connection left behind."""

from collections.abc import Iterator

from coach_plugins.classifiers.hypotheses import hypotheses
from coverage_coach import BlockerClass, Case, Evidence, Source, hookimpl


@hookimpl
def coach_classify(case: Case) -> Iterator[Evidence]:
    for found in hypotheses(case, [Source.HISTORY]):
        yield found.evidence(
            BlockerClass.STATE,
            "history",
            f"{found.depends_on} what earlier messages leave behind{found.writer}",
            f"earlier messages, after which {case.goal}",
        )
