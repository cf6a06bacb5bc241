import tarfile
from pathlib import Path

import pytest

from coach_mosquitto.source import pinned_release


def unpack(folder):
    with tarfile.open(pinned_release()) as archive:
        archive.extractall(folder, filter="data")
    (root,) = folder.iterdir()
    return root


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
        before, found, after = (root / name).read_text().rpartition(anchor)
        assert found, heading
        (root / name).write_text(f"{before}\n{code}\n{anchor}{after}")
    return root
