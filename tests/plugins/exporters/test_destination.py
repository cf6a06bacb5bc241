import json

import pytest

from coach_plugins.exporters.destination import MANIFEST, replacing, write_folder, write_text
from coverage_coach import CoachError


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != MANIFEST)
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def test_a_file_is_replaced_only_if_an_export_wrote_it(tmp_path):
    write_text(tmp_path / "new" / "a", "mark one", "mark")
    write_text(tmp_path / "new" / "a", "mark two", "mark")
    (tmp_path / "mine").write_text("notes")
    with pytest.raises(CoachError, match="mine exists"):
        write_text(tmp_path / "mine", "mark", "mark")
    assert contents(tmp_path) == {"new/a": b"mark two", "mine": b"notes"}


def test_an_export_that_fails_leaves_the_earlier_one(tmp_path):
    write_text(tmp_path / "a", "mark one", "mark")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "a", b"mark") as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert contents(tmp_path) == {"a": b"mark one"}


def test_exporting_again_drops_stale_files_and_keeps_the_users(tmp_path):
    write_folder(tmp_path, {"old/a": b"1", "seeds/b": b"2", "edited": b"3"})
    (tmp_path / "seeds" / "found").write_bytes(b"mine")
    (tmp_path / "edited").write_bytes(b"mine")
    write_folder(tmp_path, {"seeds/b": b"new", "empty/": b""})
    assert contents(tmp_path) == {"seeds/b": b"new", "seeds/found": b"mine", "edited": b"mine"}
    assert (tmp_path / "empty").is_dir() and not (tmp_path / "old").exists()


@pytest.mark.parametrize("name", ["config", "config/inner", "link/inner", "link"])
def test_nothing_changes_if_a_file_is_in_the_way(tmp_path, name):
    folder = tmp_path / "out"
    write_folder(folder, {"config": b"exported", "stale": b"1"})
    (folder / "config").write_bytes(b"edited")
    (folder / "link").symlink_to(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(CoachError, match="in the way"):
        write_folder(folder, {"first": b"", name: b"new"})
    assert contents(tmp_path) == before


def test_a_manifest_cannot_point_outside_its_folder(tmp_path):
    write_folder(tmp_path / "out", {"a": b"same"})
    (tmp_path / "mine").write_bytes(b"same")
    manifest = tmp_path / "out" / MANIFEST
    digest = json.loads(manifest.read_text())["a"]
    manifest.write_text(json.dumps({"../mine": digest, str(tmp_path / "mine"): digest}))
    write_folder(tmp_path / "out", {"b": b""})
    assert (tmp_path / "mine").exists()


@pytest.mark.parametrize("format", ["afl", "pcap", "lcov", "cobertura", "sarif"])
def test_the_command_refuses_to_overwrite(finished, tmp_path, format):
    (tmp_path / "mine").write_text("notes")
    assert "mine" in finished.refusal("export", format, tmp_path / "mine")
    assert contents(tmp_path) == {"mine": b"notes"}
