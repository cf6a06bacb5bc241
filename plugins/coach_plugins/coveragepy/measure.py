"""Runs a script under coverage.py: `measure.py ROOT SCRIPT ARGUMENT...` measures the code in ROOT.

This runs inside the server's process, at every execution, so it imports nothing of this project.
"""

import gc
import marshal
import os
import re
import runpy
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NoReturn

FOLDER_VARIABLE = "COACH_COVERAGE_FOLDER"
#: Set for one run at build time, which only imports.
COMPILING_VARIABLE = "COACH_COMPILING"
#: coverage.py's own data files, on which verdicts rest, and the quicker ones of a search.
DATA_PREFIX, ARCS_PREFIX = ".coverage.", "arcs."


def main() -> None:
    # The process is short-lived. Collections would slow it, and run finalisers at odd moments.
    gc.disable()
    import coverage

    root, script = sys.argv[1:3]
    del sys.argv[:2]
    sys.path[:1] = root, os.path.dirname(script)  # noqa: PTH120
    folder, next_play = os.environ.get(FOLDER_VARIABLE), os.environ.get("COACH_NEXT_PLAY")
    data_file = _new_file(folder, DATA_PREFIX) if folder and not next_play else None
    pattern = re.sub(r"[][*?]", "?", root) + "/*"
    measurement = coverage.Coverage(data_file, branch=True, config_file=False, include=pattern)
    # The default core parses each file that runs, which every forked play would do again.
    measurement.set_option("run:core", "ctrace")
    # The script's own imports of other libraries come first, and are quicker untraced.
    server = runpy.run_path(script)
    measurement.start()
    if COMPILING_VARIABLE in os.environ:
        _play(server.get("warm_up", lambda: None), measurement.stop, measurement.save)
    if folder and next_play:
        _stay_warm(server, measurement._collector, folder, next_play)
    _play(server["main"], measurement.stop, measurement.save)


def _new_file(folder: str, prefix: str) -> str:
    """A restarted server can have the same process id and the same random numbers."""
    handle, path = tempfile.mkstemp(prefix=prefix, dir=folder)
    os.close(handle)
    return path


def _play(serve: Callable[[], object], *finally_: Callable[[], object]) -> NoReturn:
    status = 0
    try:
        serve()
    except Exception:
        traceback.print_exc()
        status = 1
    finally:
        for step in (*finally_, sys.stdout.flush, sys.stderr.flush):
            step()
    os._exit(status)  # Taking the interpreter apart would only cost time.


class _Arcs:
    """Stands in for coverage.py's database, whose writing takes longer than a play."""

    def __init__(self) -> None:
        self.batches: list[dict[str, frozenset[tuple[int, int]]]] = []

    def add_arcs(self, arcs: Mapping[str, Iterable[tuple[int, int]]]) -> None:
        self.batches.append({file: frozenset(found) for file, found in arcs.items() if found})

    def add_file_tracers(self, tracers: object) -> None:
        pass


def _stay_warm(server: Mapping[str, Any], collector: Any, folder: str, next_play: str) -> NoReturn:
    """Leave each play to a copy of this process, which has its imports but no event loop yet."""
    collector.covdata = arcs = _Arcs()
    server.get("warm_up", lambda: None)()
    collector.flush_data()
    imported = marshal.dumps(arcs.batches)
    arcs.batches.clear()

    def save() -> None:
        with open(_new_file(folder, ARCS_PREFIX), "wb") as file:  # noqa: PTH123
            file.write(marshal.dumps((imported, arcs.batches)))

    while True:
        if not (child := os.fork()):
            _play(server["main"], collector.stop, collector.flush_data, save)
        if os.WIFSIGNALED(status := os.waitpid(child, 0)[1]):
            signal.raise_signal(os.WTERMSIG(status))
        os.access(next_play, os.F_OK)


if __name__ == "__main__":
    main()
