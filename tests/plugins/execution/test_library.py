import pytest

from coach_plugins.execution.library import runtime_library
from coverage_coach import CoachError


def test_a_missing_gcc_is_named(tmp_path, monkeypatch, closed_path):
    monkeypatch.setenv("COACH_CACHE", str(tmp_path))
    monkeypatch.setenv("PATH", closed_path)
    with pytest.raises(CoachError, match="gcc is not installed"):
        runtime_library.__wrapped__()
