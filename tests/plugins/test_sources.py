import io
import shutil
import tarfile

import pytest

from coach_plugins.sources import read_source
from coverage_coach import CoachError

FILES = {"Makefile": b"all:\n", "src/a.c": b"int a;\n", "src/linker.syms": b"{};\n"}


def read(path):
    return read_source(path, lambda name: name.endswith(".c"))


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setenv("COACH_CACHE", str(tmp_path / "cache"))
    write(tmp_path / "source", FILES)
    return tmp_path / "source"


@pytest.mark.parametrize(("format", "wrapped"), [("gztar", True), ("tar", False)])
def test_a_tarball_has_the_id_of_its_folder(source, format, wrapped):
    (source / "src/b.c").symlink_to("a.c")
    folders = (source.parent, source.name) if wrapped else (source, ".")
    tarball = shutil.make_archive(source.parent / "packed", format, *folders)
    assert read(source.parent / tarball) == read(source)


def test_leftovers_and_results_do_not_count(source, monkeypatch):
    clean = read(source)
    names = ["src/a.o", "src/a.gcda", "src/a.gcno", ".git/x.c", "out/ledger", "cache/copy/a.c"]
    write(source, dict.fromkeys([*names, "build/CMakeCache.txt", "build/probe.c"], b"x"))
    write(source, {"src/server": b"\x7fELF..."})
    (source / "src/up").symlink_to("..")
    (source / "src/dangling.c").symlink_to("nowhere")
    monkeypatch.setenv("COACH_CACHE", str(source / "cache"))
    assert read(source) == clean


def test_any_change_to_a_name_or_a_content_changes_the_id(source):
    ids = {read(source).id}
    (source / "src/linker.syms").write_bytes(b"{a;};\n")
    ids.add(read(source).id)
    (source / "src/a.c").rename(source / "src/b.c")
    assert len(ids | {read(source).id}) == 3


def test_a_copy_has_the_files_and_keeps_scripts_executable(source, tmp_path):
    (source / "Makefile").chmod(0o500)
    read(source).copy_to(tmp_path / "copy")
    assert read(tmp_path / "copy") == read(source)
    assert read(source).files["Makefile"].executable


def pack(path, members):
    with tarfile.open(path, "w") as tarball:
        for name, link in members:
            member = tarfile.TarInfo(name)
            if link:
                member.type, member.linkname = tarfile.SYMTYPE, str(link)
            tarball.addfile(member, io.BytesIO())
    return path


@pytest.mark.parametrize("name", ["../../../escaped.c", "link/escaped.c"])
def test_a_tarball_cannot_write_outside_its_folder(source, tmp_path, name):
    with pytest.raises(CoachError, match="not a usable tarball"):
        read(pack(tmp_path / "bad.tar", [("link", tmp_path), (name, None)]))
    assert not list(tmp_path.rglob("escaped.c"))


def test_a_tarball_cannot_bring_in_outside_files(source, tmp_path):
    members = [("a.c", None), ("b.c", source / "src/a.c"), ("src", source / "src")]
    assert list(read(pack(tmp_path / "links.tar", members)).files) == ["a.c"]


@pytest.mark.parametrize("limit", ["MOST_FILES", "MOST_BYTES"])
def test_a_folder_far_too_large_is_refused(source, monkeypatch, limit):
    monkeypatch.setattr(f"coach_plugins.sources.{limit}", 2)
    with pytest.raises(CoachError, match="too large"):
        read(source)


def test_what_is_no_source_is_refused(source):
    with pytest.raises(CoachError, match="does not exist"):
        read(source / "absent")
    with pytest.raises(CoachError, match="not a usable tarball"):
        read(source / "src/a.c")
