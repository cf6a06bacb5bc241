"""A corpus cut down to the scenarios that its coverage needs."""

from collections.abc import Sequence

from coach_plugins.advice.cover import minimal_cover, union
from coach_plugins.advice.seeds import Seed
from coach_plugins.advice.survey import Survey
from coverage_coach import Entry, format_scenario, in_baseline_harness


def select(entries: Sequence[Entry]) -> list[Entry]:
    """Whatever is covered without an injected fault stays so."""
    clean = {entry: entry.coverage for entry in entries if not entry.injects_fault}
    faulty = {entry: entry.coverage for entry in entries if entry.injects_fault}
    return [*minimal_cover(clean), *minimal_cover(faulty, union(clean.values()))]


def as_file(survey: Survey, entry: Entry, raw: bool) -> tuple[str, bytes]:
    """With `raw`, plain bytes if they say all that the scenario does."""
    grammar = survey.subject.grammar
    data = Seed.of(entry.id, entry.scenario, grammar).data if raw else b""
    if data and in_baseline_harness(survey.baseline, grammar.decode(data)) == entry.scenario:
        return f"{entry.id}.raw", data
    return f"{entry.id}.json", format_scenario(entry.scenario).encode()
