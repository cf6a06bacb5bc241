"""Builds changes to options, flags and variables, with names and values learned from the server."""

from coach_plugins.builders.manual import Manual
from coach_plugins.builders.repertoire import walk_for
from coach_plugins.builders.site import Site
from coverage_coach import Bench, Candidates, Intervention, Repair, Source, hookimpl

_SERVED = (Repair.SET_OPTION, Repair.RELOAD, Repair.SET_FLAG, Repair.SET_VARIABLE)


@hookimpl
def coach_build(intervention: Intervention, bench: Bench) -> Candidates | None:
    return _build(Site(intervention, bench)) if intervention.kind in _SERVED else None


def _build(site: Site) -> Candidates:
    manual, origin = Manual.of(site), site.origin
    yield from manual.survey(site)
    if site.intervention.kind == Repair.SET_OPTION:
        if origin and origin.source is Source.OPTION and origin.name:
            yield from manual.learn(site, origin.name)
        elif unread := [name for name in manual.names if name not in manual.usages]:
            yield from manual.learn(site, site.rng.choice(unread))
    yield from walk_for(site)
