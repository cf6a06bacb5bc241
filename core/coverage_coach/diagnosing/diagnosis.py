"""Combines the classifiers' evidence into one blocker for each arm and each line."""

import math
import time
from collections.abc import Callable, Mapping, Sequence

from attrs import evolve, frozen

from coverage_coach.diagnosing.deficits import DeficitMaker
from coverage_coach.diagnosing.routes import Finding, Routes
from coverage_coach.interfaces.case import Case
from coverage_coach.interfaces.drivers import Subject
from coverage_coach.model.execution import Execution, Watch
from coverage_coach.model.program import Arm, Coverage, Guard
from coverage_coach.model.records import NO_DIAGNOSIS, Blocker, Evidence
from coverage_coach.model.scenario import Scenario
lazy from coverage_coach.probes.observations import Notebook
lazy from coverage_coach.probes.probing import Prober

#: A blocker keeps this much evidence of its own, the weightiest first.
MOST_EVIDENCE = 4


@frozen
class Diagnosis:
    """Predictions for everything that the baseline leaves uncovered, by index in the program."""

    arms: Mapping[int, Blocker]
    lines: Mapping[int, Blocker]


def diagnose(
    subject: Subject,
    corpus: Sequence[Scenario],
    baseline: Coverage,
    classify: Callable[[Case], Sequence[Evidence]],
    play: Callable[[Scenario, Watch | None], Execution],
    probe_seconds: float,
    now: Callable[[], float] = time.monotonic,
) -> Diagnosis:
    """Predict, relative to the starting corpus, with `probe_seconds` of experiments by `now`."""
    notebook = Prober(subject, corpus, play, now).run(probe_seconds)
    return predict(subject, baseline, classify, notebook)


def predict(
    subject: Subject,
    baseline: Coverage,
    classify: Callable[[Case], Sequence[Evidence]],
    notebook: Notebook,
) -> Diagnosis:
    text = DeficitMaker(subject).text

    def examine(guard: Guard, arm: Arm) -> Finding:
        seen = notebook.observation(guard, arm)
        case = Case(subject, guard, arm, text(guard.line), seen, baseline, notebook.rungs)
        if (blocker := combine(classify(case))) is NO_DIAGNOSIS:
            reason = f"No classifier can say what it takes so that {case.goal} ({case.location})."
            blocker = evolve(blocker, reason=reason)
        return Finding(blocker, seen)

    routes = Routes(subject.program, baseline, notebook.coverage, examine)
    return Diagnosis(dict(routes.arm_blockers()), dict(routes.line_blockers()))


def combine(evidence: Sequence[Evidence]) -> Blocker:
    """The weightiest evidence decides. Agreement adds to the confidence, and dissent lowers it."""
    ranked = sorted(
        (each for each in evidence if each.weight > 0),
        key=lambda each: (-each.weight, each.blocker_class.rung),
    )
    if not ranked:
        return NO_DIAGNOSIS
    best = ranked[0]
    agreeing = [each for each in ranked if each.blocker_class is best.blocker_class]
    doubt = math.prod(1 - min(each.weight, 1) for each in agreeing)
    dissent = next((e.weight for e in ranked if e.blocker_class is not best.blocker_class), 0)
    confidence = (1 - doubt) * (1 - dissent * (1 - min(best.weight, 1)))
    return Blocker(
        best.blocker_class,
        next((each.subtype for each in agreeing if each.subtype), ""),
        round(confidence, 2),
        best.reason,
        next((each.needs for each in agreeing if each.needs), ""),
        tuple(ranked[:MOST_EVIDENCE]),
    )
