"""Builds on what the adapter can set up: files, saved state, peers, TLS and modules."""

from coach_plugins.builders.repertoire import walk_for
from coach_plugins.repairs import REPAIRS_FOR
from coverage_coach import Bench, Candidates, Intervention, Source, hookimpl

_FACILITIES = (Source.FILE, Source.RESTART, Source.PEER, Source.TLS, Source.FRAMING, Source.MODULE)


@hookimpl
def coach_build(intervention: Intervention, bench: Bench) -> Candidates | None:
    available = (each for each in _FACILITIES if each in bench.subject.target.facilities)
    served = any(intervention.kind in REPAIRS_FOR[facility] for facility in available)
    return walk_for(intervention, bench) if served else None
