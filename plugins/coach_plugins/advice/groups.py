"""Launches that are worth a fuzzer instance, each with the seeds that were played under it."""

from collections.abc import Mapping, Sequence

from attrs import frozen

from coach_plugins.advice.cover import Lines, greedy_cover, minimal_cover, union
from coach_plugins.advice.needs import Need
from coverage_coach import PEER_PORT, Coverage, Entry, Launch

#: Each config takes a fuzzer instance of its own, and few people run more.
MOST_CONFIGS = 8


@frozen
class Group:
    launch: Launch
    #: The scenario that each seed comes from.
    scenarios: tuple[str, ...]
    #: What the seeds reach under exactly this launch.
    coverage: Coverage


def recorded_groups(
    baseline: Launch, corpus: Sequence[Entry], needs: Mapping[str, Need | None], lines: Lines
) -> list[Group]:
    """From the scenarios that a fuzzer can play as they are. The baseline's group is first."""
    playable: dict[Launch, dict[str, Coverage]] = {baseline: {}}
    for entry in corpus:
        if needs[entry.id] is None:
            playable.setdefault(entry.scenario.launch, {})[entry.id] = entry.coverage
    options = {option for entry in corpus for option in entry.scenario.launch.options}
    dialling = {option.name for option in options if str(PEER_PORT) in option.value}
    reached = {
        launch: lines.of(union(coverages.values()))
        for launch, coverages in playable.items()
        if launch == baseline or _only_adds(launch, baseline, dialling)
    }
    starting = lines.of(union(entry.coverage for entry in corpus if entry.starting))
    best = greedy_cover(reached, starting | reached[baseline])[:MOST_CONFIGS]
    return [
        Group(launch, tuple(minimal_cover(playable[launch])), union(playable[launch].values()))
        for launch in (baseline, *best)
    ]


def _only_adds(launch: Launch, baseline: Launch, dialling: set[str]) -> bool:
    """Whether it leaves the user's own settings alone, and has no option that names a peer."""
    fixed = dialling | {option.name for option in baseline.options}
    return (
        (launch.arguments, launch.variables) == (baseline.arguments, baseline.variables)
        and tuple(option for option in launch.options if option.name in fixed) == baseline.options
        and set(baseline.files) <= set(launch.files)
        and not any(name.encode() in file.data for name in dialling for file in launch.files)
    )
