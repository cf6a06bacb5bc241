import struct

import pytest

from coach_plugins.gcc import Arc, FunctionNotes, Notes, notes_moved_to, read_notes
from coverage_coach import CoachError


def notes_file(version, in_bytes):
    def words(*values):
        return struct.pack(f"={len(values)}I", *values)

    def sized(data):
        return words(len(data) if in_bytes else len(data) // 4) + data

    def string(text):
        return sized(text + b"\0" * (1 if in_bytes else 4 - len(text) % 4))

    header = words(0x67636E6F, int.from_bytes(version, "big"), 7, *[0] * in_bytes)
    records = {
        0x01000000: words(1, 2, 3)
        + string(b"main")
        + words(0)
        + string(b"a.c")
        + words(4, 1, 9, 1),
        0x01410000: words(3),
        0x01430000: words(2, 1, 4, 1, 3),
        0x01470000: words(5, 5, 5),
        0x01450000: words(2, 0) + string(b"ab.h") + words(6, 5, 0, 0),
    }
    body = b"".join(words(tag) + sized(data) for tag, data in records.items())
    return header + string(b"/src") + words(1) + body


@pytest.mark.parametrize(
    ("version", "in_bytes"), [(b"A95*", False), (b"B14*", False), (b"B22*", True), (b"B52*", True)]
)
def test_each_layout_is_read_and_unknown_records_are_skipped(tmp_path, version, in_bytes):
    (tmp_path / "a").write_bytes(notes_file(version, in_bytes))
    notes = read_notes(tmp_path / "a")
    arcs = [Arc(2, 1, on_tree=False, fake=False), Arc(2, 1, on_tree=True, fake=True)]
    assert str(notes.directory) == "/src"
    assert notes.functions == [
        FunctionNotes("main", False, "a.c", 4, 9, [[], [], [("ab.h", [6, 5])]], arcs)
    ]
    (tmp_path / "b").write_bytes(notes_moved_to(tmp_path, tmp_path / "a"))
    assert read_notes(tmp_path / "b") == Notes(tmp_path, notes.functions)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not a gcc notes file"),
        (notes_file(b"A85*", False), "gcc 9 or newer"),
        (notes_file(b"B22*", True)[:-6], "damaged"),
    ],
)
def test_other_files_are_refused(tmp_path, data, message):
    (tmp_path / "a").write_bytes(data)
    with pytest.raises(CoachError, match=message):
        read_notes(tmp_path / "a")
