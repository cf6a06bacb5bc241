"""Times building the broker, finding it in the cache, loading its model and solving counters."""

import os
import tempfile
import timeit
from pathlib import Path

import numpy as np

from coach_mosquitto.build import build_broker
from coach_mosquitto.source import pinned_release
from coach_plugins.gcov import GcovReader

#: About as many as a short conversation leaves above zero.
COUNTERS_HIT = 1500


def show(what, action, number=1, repeat=1):
    seconds = min(timeit.repeat(action, number=number, repeat=repeat)) / number
    print(f"{what:<28}{seconds * 1000:>10.3f} ms")


def main():
    tarball, reader = pinned_release(), GcovReader()
    with tempfile.TemporaryDirectory() as cache:
        os.environ["COACH_CACHE"] = cache
        show("both builds, cold", lambda: build_broker(tarball, ()))
        show("both builds, cached", lambda: build_broker(tarball, ()), repeat=5)
        build = build_broker(tarball, ())
        show("program, cold", lambda: reader.program(build))
        show("program, cached", lambda: reader.program(build), repeat=5)
        meter = reader.meter(build, build.search)
        size = sum(length for _, length in meter.spans)
        positions = np.sort(np.random.default_rng(0).choice(size, COUNTERS_HIT, replace=False))
        harvest = np.column_stack([positions, np.ones_like(positions)]).astype(np.uint32)
        show("solving one harvest", lambda: meter.read(Path(cache), [harvest]), 1000, 5)


if __name__ == "__main__":
    main()
