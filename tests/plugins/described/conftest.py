from pathlib import Path

import pytest

from coverage_coach.composing.composition import Composition


@pytest.fixture(scope="session")
def relay_file():
    return Path(__file__).with_name("relay") / "coach.toml"


@pytest.fixture(scope="session")
def relay(relay_file):
    """A threaded C++ broker, built with CMake from a static and a shared library."""
    return Composition(str(relay_file)).subject(None, ())
