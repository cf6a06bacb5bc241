import sys
from textwrap import dedent

import pytest

from coverage_coach.composing.installed import rescan

PRELUDE = """
import os, sys, time
from attrs import evolve, field, frozen, validators
from coverage_coach import *
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs one module as a plugin, for this process and its children."""
    (folder := tmp_path / "site").mkdir()
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder))
    monkeypatch.chdir(tmp_path)
    modules = []

    def add(kind, name, code, attribute=""):
        modules.append(module := f"stranger{len(modules)}")
        (folder / f"{module}.py").write_text(PRELUDE + dedent(code))
        (about := folder / f"{module}-1.0.dist-info").mkdir()
        (about / "METADATA").write_text(f"Name: {module}\nVersion: 1.0\n")
        entry = f"[coverage_coach.{kind}]\n{name} = {module}{attribute}\n"
        (about / "entry_points.txt").write_text(entry)
        monkeypatch.syspath_prepend(folder)  # Python has cached the folder's listing.
        rescan()

    yield add
    for module in modules:
        sys.modules.pop(module, None)
    rescan()
