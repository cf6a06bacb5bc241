"""Builds on what the adapter can set up: files, saved state, peers, TLS and modules."""

from coach_plugins.builders.editing import with_files
from coach_plugins.builders.repertoire import walk_for
from coach_plugins.builders.site import Site
from coach_plugins.repairs import REPAIRS_FOR
from coverage_coach import (
    Bench,
    Candidate,
    Candidates,
    File,
    Intervention,
    Repair,
    Scenario,
    Source,
    Watch,
    hookimpl,
)

_FACILITIES = (Source.RESTART, Source.PEER, Source.TLS, Source.FRAMING, Source.MODULE)
_MADE_AS = {"read": "", "folder": "/"}


@hookimpl
def coach_build(intervention: Intervention, bench: Bench) -> Candidates | None:
    if intervention.kind == Repair.SUPPLY_FILE:
        return _supply_files(Site(intervention, bench))
    available = (each for each in _FACILITIES if each in bench.subject.target.facilities)
    served = any(intervention.kind in REPAIRS_FOR[facility] for facility in available)
    return walk_for(Site(intervention, bench)) if served else None


def _supply_files(site: Site) -> Candidates:
    """First those that the server looks for in its folder by itself, which no option names."""
    entry = site.witness()
    launch, steps = entry.scenario.launch, entry.scenario.steps
    execution = yield Candidate(entry.scenario, entry, Watch(lookups=True), exploratory=True)
    present = {file.name for file in (*launch.files, *site.target.config_files(launch.options))}
    for kind, name in dict.fromkeys(lookup[1:] for lookup in execution.lookups):
        name = name.removeprefix("./")
        if kind in _MADE_AS and not name.startswith("/") and name not in present:
            file = File(name + _MADE_AS[kind], b"" if _MADE_AS[kind] else b"1\n")
            yield Candidate(Scenario(with_files(launch, [file]), steps), entry, exploratory=True)
    yield from walk_for(site)
