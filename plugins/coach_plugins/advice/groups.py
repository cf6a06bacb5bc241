"""Launches that are worth a fuzzer instance, each with the seeds that were played under it."""

from attrs import frozen

from coach_plugins.advice.additions import peer_options
from coach_plugins.advice.cover import greedy_cover, minimal_cover, union
from coach_plugins.advice.seeds import Seed
from coach_plugins.advice.survey import Survey
from coverage_coach import Coverage, Launch, probes_in

#: Each config takes a fuzzer instance of its own, and few people run more.
MOST_CONFIGS = 3


@frozen
class Group:
    launch: Launch
    seeds: tuple[Seed, ...]
    #: What the seeds reach under exactly this launch, by index in the program.
    lines: tuple[int, ...]
    #: Constants that the server compares with what the seeds send.
    words: tuple[bytes, ...] = ()
    #: The modules that it loads and the files that it writes, relative to its folder.
    modules: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()


def folder_name(number: int) -> str:
    """Where a fuzzer export puts a group. The first is always that of the user's own launch."""
    return f"config-{number}" if number else "own-config"


def recorded_groups(survey: Survey) -> list[Group]:
    """From the scenarios that a fuzzer can play as they are, with no launch merged."""
    baseline, lines, grammar = survey.baseline, survey.lines, survey.subject.grammar
    playable: dict[Launch, dict[Seed, Coverage]] = {baseline: {}}
    for entry in survey.corpus:
        if survey.needs[entry.id] is None:
            seed = Seed.of(entry.id, entry.scenario, grammar)
            playable.setdefault(entry.scenario.launch, {})[seed] = entry.coverage
    dialling = set(peer_options(survey.subject.target))
    reached = {
        launch: lines.of(union(coverages.values()))
        for launch, coverages in playable.items()
        if launch == baseline or _only_adds(launch, baseline, dialling)
    }
    best = greedy_cover(reached, survey.starting | reached[baseline])[:MOST_CONFIGS]
    return [
        Group(launch, tuple(minimal_cover(playable[launch])), tuple(probes_in(reached[launch])))
        for launch in (baseline, *best)
    ]


def _only_adds(launch: Launch, baseline: Launch, dialling: set[str]) -> bool:
    """Whether it leaves the user's own settings alone, and has no option that names a peer."""
    fixed = dialling | {option.name for option in baseline.options}
    added = [file for file in launch.files if file not in baseline.files]
    return (
        (launch.arguments, launch.variables) == (baseline.arguments, baseline.variables)
        and tuple(option for option in launch.options if option.name in fixed) == baseline.options
        and len(launch.files) == len(baseline.files) + len(added)
        and not any(name.encode() in file.data for name in dialling for file in added)
    )
