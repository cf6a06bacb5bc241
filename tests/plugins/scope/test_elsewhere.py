import hashlib
import json
from base64 import b64encode

import pytest

from coach_plugins.scope.elsewhere import coach_exclude
from coach_plugins.scope.reports import read_report
from coverage_coach import CoachError, Settings, source_lines

FILE = "src/subs.c"


@pytest.fixture(scope="module")
def rows(mosquitto):
    """Each line of one file with its text and a count. Every third has not run."""
    source = source_lines(mosquitto.build.source_root, FILE)
    numbers = sorted(line.number for line in mosquitto.program.lines if line.file == FILE)
    return [(number, source[number - 1], at % 3) for at, number in enumerate(numbers)]


def md5(text):
    return hashlib.md5(text.encode())


def gcovr(rows, path=FILE):
    lines = [
        {
            "line_number": number,
            "count": count,
            "branches": [{"count": 1}, {"count": count - 1}] if count else [],
            "gcovr/md5": md5(text).hexdigest(),
        }
        for number, text, count in rows
    ]
    return json.dumps({"gcovr/format_version": "0.14", "files": [{"file": path, "lines": lines}]})


def lcov(rows, path=f"/home/ci/broker/{FILE}", checksums=False):
    records = ["TN:", "SF:/usr/include/stdio.h", "DA:1,1", "end_of_record", f"SF:{path}"]
    for number, text, count in rows:
        checksum = f",{b64encode(md5(text).digest()).decode().rstrip('=')}" if checksums else ""
        records.append(f"DA:{number},{count}{checksum}")
        records += (f"BRDA:{number},0,{n},{max(0, count - n) or '-'}" for n in (0, 1))
    return "\n".join([*records, "end_of_record", ""])


def cobertura(rows):
    lines = "".join(
        f'<line number="{number}" hits="{count}" condition-coverage="50% ({count}/2)"/>'
        for number, _, count in rows
    )
    return (
        '<?xml version="1.0" encoding="UTF-8"?>'
        "<coverage><sources><source>/ci/src</source></sources>"
        f'<packages><package><classes><class filename="subs.c"><lines>{lines}</lines></class>'
        "</classes></package></packages></coverage>"
    )


def llvm(rows):
    segments, branches = [], []
    for number, _, count in rows:
        segments += [[number, 1, count, True, True, False], [number, 9, 0, False, False, False]]
        branches.append([number, 1, number, 9, count, max(0, count - 1), 0, 0, 4])
    file = {"filename": f"/ci/lib/../{FILE}", "segments": segments, "branches": branches}
    return json.dumps({"data": [{"files": [file]}], "type": "llvm.coverage.json.export"})


@pytest.fixture
def excluded(mosquitto, tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "report").write_text(text, encoding)
        found = coach_exclude(Settings("mosquitto", coverage=tmp_path / "report"), mosquitto)
        return {str(mosquitto.program.lines[each.line]): each.extent for each in found}

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("write", [gcovr, lcov, cobertura, llvm])
def test_covered_lines_are_excluded_and_open_branches_are_not(excluded, rows, write, encoding):
    extents = {1: "statement", 2: "line"}
    expected = {f"{FILE}:{number}": extents[count] for number, _, count in rows if count}
    assert excluded(write(rows).replace("\n", "\r\n"), encoding) == expected


def test_records_for_one_file_add_up(excluded, rows):
    rest = [(number, text, 2 - count) for number, text, count in rows]
    assert len(excluded(lcov(rows, checksums=True) + lcov(rest, "../src/subs.c"))) == len(rows)


def test_another_compiler_may_count_other_lines(excluded, rows):
    assert excluded(lcov(rows[::2]))
    everything = [(number, "", 1) for number in range(rows[0][0], rows[-1][0] + 1)]
    assert len(excluded(lcov(everything))) == len(rows)


@pytest.mark.parametrize("shift", [-3, -1, 1, 2, 5000])
@pytest.mark.parametrize("write", [gcovr, lcov, cobertura, llvm])
def test_a_report_for_moved_lines_is_refused(excluded, rows, write, shift):
    edited = rows[len(rows) // 2][0]
    moved = [(n + shift * (n >= edited), text, count) for n, text, count in rows]
    with pytest.raises(CoachError, match=f"other source; the first mismatch is {FILE}:") as caught:
        excluded(write(sorted(moved)))
    named = int(str(caught.value).partition(f"{FILE}:")[2].partition(":")[0])
    assert edited + shift <= named < edited + shift + 40


@pytest.mark.parametrize("write", [gcovr, lambda rows: lcov(rows, checksums=True)])
def test_a_checksum_shows_an_edit_within_a_line(excluded, rows, write):
    number, text, count = rows[40]
    with pytest.raises(CoachError, match=f"{FILE}:{number}: the report's checksum"):
        excluded(write([*rows[:40], (number, f"{text} x", count), *rows[41:]]))


def test_a_function_in_another_place_is_a_mismatch(excluded, mosquitto, rows):
    function = next(each for each in mosquitto.program.functions if each.file == FILE)

    def placed(number):
        return lcov(rows).replace("subs.c\n", f"subs.c\nFN:{number},subs.c:{function.name}\n")

    assert excluded(placed(function.first_line)) == excluded(placed(function.first_line + 1))
    with pytest.raises(CoachError, match=f"the function {function.name} there"):
        excluded(placed(function.last_line + 2))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a gcovr JSON, lcov"),
        ('{"files": [{"filename": "a.c", "line_total": 4}]}', "counts for single lines"),
        ('{"data": [{"files": [{"filename": "a.c", "summary": {}}]}]}', "counts for single lines"),
        ("<html></html>", "not a gcovr JSON, lcov"),
        ('{"files": [', "truncated"),
        ('{"files": [{"file": "a.c", "lines": [{"line_number": 1e999, "count": 1}]}]}', "damaged"),
        ("<coverage><packages>", "truncated"),
        ("SF:src/subs.c\nDA:1,1\n", "ends within the record for src/subs.c"),
        ("SF:src/subs.c\nDA:one,1\n", "line 2 is not a valid DA record"),
        ("SF:/nginx/core.c\nDA:1,1\nend_of_record", "none of its files, such as /nginx/core.c"),
    ],
)
def test_a_file_that_is_no_report_of_this_source(excluded, text, message):
    with pytest.raises(CoachError, match=message):
        excluded(text)


def test_llvm_regions_reach_over_lines(tmp_path):
    segments = [
        [1, 9, 5, True, True, False],  # a function
        [2, 8, 0, True, False, True],  # the gap after a condition
        [3, 5, 0, True, True, False],  # its body, which never ran
        [4, 9, 5, True, False, False],
        [6, 1, 0, False, True, False],  # left out by the preprocessor
        [7, 7, 5, True, False, False],
        [8, 2, 0, False, False, False],
    ]
    data = {"data": [{"files": [{"filename": "a.c", "segments": segments}]}]}
    (tmp_path / "report").write_text(json.dumps(data))
    (file,) = read_report(tmp_path / "report")
    assert file.lines == {1: True, 2: True, 3: False, 4: False, 5: True, 8: True}
