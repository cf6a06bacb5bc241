import pytest
from structlog.testing import capture_logs

from coach_plugins.scope.comments import marked_in_comments
from coach_plugins.scope.ignored import coach_exclude
from coverage_coach import CoachError, Function, Line, Program, Settings


@pytest.fixture
def ignored(mosquitto, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(text, encoding="utf-8"):
        (tmp_path / ".coachignore").write_text(text, encoding)
        return {each.line: each.reason for each in coach_exclude(Settings("mosquitto"), mosquitto)}

    return read


def test_each_way_to_name_a_region(ignored, mosquitto):
    program = mosquitto.program
    first = min(line.number for line in program.lines if line.file == "src/subs.c")
    rules = {
        "src/subs.c": lambda line, _: line.file == "src/subs.c",
        f"subs.c:{first}": lambda line, _: str(line) == f"src/subs.c:{first}",
        "src/subs.c:1-200": lambda line, _: line.file == "src/subs.c" and line.number <= 200,
        "./lib/": lambda line, _: line.file.startswith("lib/"),
        "persist_*.c": lambda line, _: line.file.startswith("src/persist_"),
        "handle__publish": lambda _, function: function == "handle__publish",
        "bridge_*": lambda _, function: function.startswith("bridge_"),
    }
    for region, rule in rules.items():
        expected = {
            index
            for index, line in enumerate(program.lines)
            if rule(line, program.functions[line.function].name)
        }
        assert expected and ignored(f"{region} why").keys() == expected, region


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("between", [" ", "\t", "  # ", ": ", " - ", " -- ", "#"])
def test_the_reason_however_it_is_typed(ignored, between, encoding):
    found = ignored(f"# ours\r\n\r\n  handle__auth{between}café: see #12 \r\n", encoding)
    assert set(found.values()) == {"café: see #12 (.coachignore:3)"}


def test_a_region_needs_a_reason(ignored):
    with pytest.raises(CoachError, match=r"\.coachignore:2: give a reason"):
        ignored("handle__auth unused\nsrc/subs.c\n")


def test_a_region_that_this_build_lacks_is_named_and_the_rest_count(ignored):
    with capture_logs() as logs:
        assert ignored("src/sub.c old\nhandle__auth unused\n")
    assert ".coachignore:1" in logs[0]["event"] and "did you mean src/subs.c?" in logs[0]["event"]


def test_the_file_in_the_source_folder_is_found(mosquitto, tmp_path):
    (tmp_path / ".coachignore").write_text("handle__auth unused")
    assert list(coach_exclude(Settings("mosquitto", source=tmp_path), mosquitto))


SOURCE = """\
void f(void) {
  a(); /* LCOV_EXCL_LINE: cannot fail */ b();
  c(); // GCOVR_EXCL_BR_LINE
  d(); // GCOV_EXCL_START
  e();
  g(); // GCOV_EXCL_STOP
}
void h(void) { // GCOVR_EXCL_FUNCTION debugging aid
}
void i(void) {} // LCOV_EXCL_START
"""


def test_exclusion_comments(tmp_path):
    (tmp_path / "a.c").write_text(SOURCE)
    lines = tuple(Line("a.c", number, 0, ()) for number in range(1, 11))
    functions = (Function("f", "a.c", 1, 7, 0), Function("h", "a.c", 8, 9, 0))
    with capture_logs() as logs:
        found = list(marked_in_comments(Program(lines, functions, (), (), (), 0), tmp_path))
    assert {lines[each.line].number: (each.extent, each.reason) for each in found} == {
        2: ("line", "cannot fail (LCOV_EXCL_LINE at a.c:2)"),
        3: ("branches", "GCOVR_EXCL_BR_LINE at a.c:3"),
        **dict.fromkeys((4, 5), ("line", "GCOV_EXCL_START at a.c:4")),
        **dict.fromkeys((8, 9), ("line", "debugging aid (GCOVR_EXCL_FUNCTION at a.c:8)")),
    }
    assert "a.c:10" in logs[0]["event"]
