"""Guards that read the message in hand."""

from collections.abc import Iterator

from coach_plugins.classifiers.hypotheses import hypotheses
from coverage_coach import BlockerClass, Case, Evidence, Source, hookimpl


@hookimpl
def coach_classify(case: Case) -> Iterator[Evidence]:
    for found in hypotheses(case, [Source.MESSAGE]):
        yield found.evidence(
            BlockerClass.GRAMMAR,
            "field",
            f"{found.depends_on} the message being handled{found.writer}, "
            "and the corpus has none that fits",
            f"a message for which {case.goal}",
        )
