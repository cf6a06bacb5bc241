import pytest

from ..benchmarks.bugs.planting import unpack, with_guards


@pytest.fixture
def source_copy(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("source"))


@pytest.fixture(scope="session")
def planted_source(tmp_path_factory):
    """The broker with the guards of planted.c."""
    return with_guards(tmp_path_factory.mktemp("planted"))
