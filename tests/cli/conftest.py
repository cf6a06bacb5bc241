from pathlib import Path

import pytest

from ..benchmarks.bugs.planting import plant, unpack


@pytest.fixture
def source_copy(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("source"))


@pytest.fixture(scope="session")
def planted_source(tmp_path_factory):
    """The broker with the guards of planted.c."""
    root = unpack(tmp_path_factory.mktemp("planted"))
    for part in Path(__file__).with_name("planted.c").read_text().split("\n//> ")[1:]:
        heading, _, code = part.partition("\n")
        name, anchor = heading.split(" | ")
        plant(root / name, anchor, f"\n{code}\n")
    return root
