"""Takes a finding from its first sighting to a minimised scenario with measured reproduction."""

from collections.abc import Callable, Sequence
from functools import cache

from attrs import evolve

from coach_plugins.findings.examiner import Examiner
from coach_plugins.findings.faults import aimed_at, failed_call, injections
from coach_plugins.findings.needs import launch_in_words, missing_options, needs_of
from coach_plugins.findings.records import Finding, Frame, Kind, Symptom
from coach_plugins.findings.symptoms import Observation, signature
from coverage_coach import Minimiser, Scenario, scenario_id
from coverage_coach.commands import dialogue

#: Replays behind a reproduction rate. Each of a hang's takes seconds.
REPLAYS = {Kind.CRASH: 10, Kind.HANG: 2, Kind.UNDEFINED: 3, Kind.LEAK: 3}
#: Replays of the plain build, for a finding that a sanitizer showed.
PLAIN_REPLAYS = 3
SHOWN_STEPS = 60

Play = Callable[[Sequence[Scenario]], list[Observation]]


def first_account(
    examiner: Examiner,
    scenario: Scenario,
    seen: Observation,
    symptom: Symptom,
    seconds: float,
    sanitized: bool,
    failed_at: Frame | None = None,
) -> Finding:
    subject = examiner.subject
    said = dialogue(scenario, seen.execution, subject.grammar)
    return Finding(
        id=symptom.signatures[0],
        symptom=symptom,
        scenario=scenario_id(scenario),
        seconds=seconds,
        sanitizers=examiner.sanitizers if sanitized else (),
        build=subject.build.id,
        binary=str(examiner.binary if sanitized else subject.build.plain[0]),
        launch=launch_in_words(scenario.launch),
        needs=needs_of(scenario, subject.target.baseline(), failed_at),
        steps=tuple(words for _, (_, words) in zip(range(SHOWN_STEPS), said, strict=False)),
    )


def refine(
    examiner: Examiner, finding: Finding, scenario: Scenario, spent: Callable[[], bool]
) -> tuple[Finding, Scenario]:
    """If time runs out, the scenario is as small as it got, and the finding stays unminimised."""
    wanted = finding.symptom
    play: Play = examiner.sanitized if finding.sanitizers else examiner.plain
    quickly = examiner.hurried if wanted.kind is Kind.HANG else play
    smallest = _minimised(examiner, scenario, wanted, quickly, spent)
    if spent():
        # A hang's smaller scenario has only been seen on the search's path.
        kept = scenario if wanted.kind is Kind.HANG else smallest
        return evolve(finding, scenario=scenario_id(kept)), kept
    for candidate in dict.fromkeys((smallest, scenario)):
        replays = play([candidate] * REPLAYS[wanted.kind])
        if showing := [(seen, found) for seen in replays if (found := seen.showing(wanted))]:
            break
    seen, symptom = showing[0] if showing else (replays[0], wanted)
    plain = examiner.plain([candidate] * PLAIN_REPLAYS) if finding.sanitizers else replays
    sanitized = bool(finding.sanitizers) and not (
        symptom.kind is Kind.CRASH and all(each.showing(symptom) for each in plain)
    )
    call = _failed_call(examiner, candidate)
    frames = [examiner.stacks.frame_at(line) for line in call]
    signatures = (*wanted.signatures, *_causes(examiner, seen, symptom, frames))
    symptom = evolve(symptom, signatures=tuple(dict.fromkeys(signatures)))
    failed_at = examiner.stacks.culprit(frames)
    account = first_account(
        examiner, candidate, seen, symptom, finding.seconds, sanitized, failed_at
    )
    endings = dict.fromkeys(map(_ending, plain))
    measured = evolve(account, replays=len(replays), reproduced=len(showing))
    return evolve(measured, id=finding.id, minimised=True, plain=" or ".join(endings)), candidate


def _failed_call(examiner: Examiner, scenario: Scenario) -> tuple[int, ...]:
    faults = list(injections(scenario))
    return failed_call(examiner.lab, scenario, faults[-1]) if faults else ()


def _minimised(
    examiner: Examiner, scenario: Scenario, wanted: Symptom, play: Play, spent: Callable[[], bool]
) -> Scenario:
    call = _failed_call(examiner, scenario)

    @cache
    def witness(candidate: Scenario) -> Scenario | None:
        for aimed in dict.fromkeys((aimed_at(examiner.lab, candidate, call), candidate)):
            shown = play([aimed])[0].showing(wanted)
            if shown and shown.kind is wanted.kind:
                return aimed
        return None

    baseline = examiner.subject.target.baseline()
    # The minimiser only removes, but the lack of a usual option would be told as a need too.
    for option in reversed(missing_options(scenario.launch, baseline)):
        launch = evolve(scenario.launch, options=(option, *scenario.launch.options))
        scenario = witness(evolve(scenario, launch=launch)) or scenario
    minimiser = Minimiser(examiner.subject.grammar, baseline)
    # Removing one thing often frees another that was tried before it.
    while True:
        smaller = minimiser.minimise(scenario, lambda each: bool(witness(each)), spent)
        if smaller == scenario:
            return scenario
        scenario = witness(smaller) or scenario


def _causes(
    examiner: Examiner, seen: Observation, symptom: Symptom, failed_call: Sequence[Frame]
) -> list[str]:
    """Signatures that only a minimised scenario earns: nothing in it is by chance."""
    causes = []
    if failed_call:
        # One failure that goes unhandled is one bug, wherever it comes to light.
        places = [(frame.function, examiner.stacks.text(frame)) for frame in failed_call]
        causes.append(signature(symptom.kind is Kind.LEAK, "after", places))
    if symptom.kind is Kind.LEAK:
        # Blocks that are only ever lost together are lost by one mistake.
        lost = {each.signatures[0] for each in seen.symptoms if each.kind is Kind.LEAK}
        causes.append(signature("together", sorted(lost)))
    return causes


def _ending(seen: Observation) -> str:
    execution = seen.execution
    return f"{execution.ending} ({execution.detail})" if execution.detail else execution.ending
