"""Whether a launch is fit to run unconfined, from a folder of its own, on the user's machine."""

import re
from pathlib import PurePosixPath

from coach_plugins.advice.additions import Addition, peer_options
from coach_plugins.advice.survey import Survey
from coverage_coach import MODULES_FOLDER, Ending, Execution, Lookup, coverage_of

#: The executor only pretends these calls. Outside it they flood the system's log, or detach the
#: server from its fuzzer.
_SIDE_DOOR = re.compile(r"\b(openlog|v?syslog|daemon|setsid)\s*\(")


class Portability:
    """Judges by what the server did in a play that watched its lookups."""

    def __init__(self, survey: Survey, own: Execution) -> None:
        """`own` is a play of the user's own launch: whatever that does is allowed."""
        subject = survey.subject
        self._peers = set(peer_options(subject.target).values())
        self._listeners = own.listeners
        self._allowed = {(lookup.kind, lookup.name) for lookup in own.lookups}
        self._side_doors = ~own.coverage & coverage_of(
            probe
            for line, text in survey.campaign.rows("SELECT id, text FROM lines")
            if _SIDE_DOOR.search(text)
            for probe in subject.program.lines[line].probes
        )

    def allows(self, addition: Addition, execution: Execution) -> bool:
        return (
            execution.ending is Ending.FINISHED
            # A further listener is of no use to one connection, and may face the network.
            and execution.listeners == self._listeners
            and not execution.coverage & self._side_doors
            and all(self._harmless(lookup, addition) for lookup in execution.lookups)
        )

    def _harmless(self, lookup: Lookup, addition: Addition) -> bool:
        path = PurePosixPath(lookup.name)
        if lookup.kind == "host":
            name = lookup.name.encode(errors="surrogateescape")
            values = (option.value for option in addition.options if option not in self._peers)
            named = any(lookup.name in value for value in values)
            return not named and not any(name in file.data for file in addition.files)
        if lookup.kind == "variable" or (lookup.kind, lookup.name) in self._allowed:
            return True
        if lookup.kind == "module":
            return path.parent == PurePosixPath(MODULES_FOLDER)
        return lookup.kind != "user" and not path.is_absolute() and ".." not in path.parts
