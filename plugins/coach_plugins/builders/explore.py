"""Coverage-guided mutation with every move, from scenarios that get as far as the guard."""

from coach_plugins.builders.repertoire import EVERYTHING, extras_for
from coach_plugins.builders.site import Site
from coach_plugins.builders.walk import walk
from coverage_coach import Bench, Candidates, Intervention, Repair, hookimpl


@hookimpl
def coach_build(intervention: Intervention, bench: Bench) -> Candidates | None:
    if intervention.kind != Repair.EXPLORE:
        return None
    site = Site(intervention, bench)
    return walk(site, EVERYTHING, EVERYTHING if site.chance(0.5) else extras_for(site))
