"""Guards that read what the opening settled."""

from collections.abc import Iterator

from coach_plugins.classifiers.hypotheses import hypotheses
from coverage_coach import BlockerClass, Case, Evidence, Source, hookimpl


@hookimpl
def coach_classify(case: Case) -> Iterator[Evidence]:
    for found in hypotheses(case, [Source.OPENING]):
        origin, reason = found.origin, f"{found.depends_on} the opening{found.writer}"
        if origin.exact and origin.line is not None and case.in_baseline(origin.line):
            yield found.evidence(
                BlockerClass.GRAMMAR,
                "field",
                f"{reason}, and the corpus has such an opening",
                "a message after that opening",
            )
        else:
            needs = f"an opening for which {case.goal}"
            yield found.evidence(
                BlockerClass.SEED, "opening", f"{reason}, and the corpus has none that fits", needs
            )
