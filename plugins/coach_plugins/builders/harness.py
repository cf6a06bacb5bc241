"""Builds what one connection cannot express: more clients, time, signals and socket behaviour."""

from coach_plugins.builders.repertoire import walk_for
from coach_plugins.builders.site import Site
from coverage_coach import Bench, Candidates, Intervention, Repair, hookimpl

_SERVED = (Repair.ADD_CLIENT, Repair.WAIT, Repair.SIGNAL, Repair.SOCKET)


@hookimpl
def coach_build(intervention: Intervention, bench: Bench) -> Candidates | None:
    return walk_for(Site(intervention, bench)) if intervention.kind in _SERVED else None
