import subprocess

import pytest

from coach_plugins.checking.changes import changed_lines, coach_select, touched
from coverage_coach import CoachError, Settings

FILES = {"a.c", "moved é.c", "new.c", "other.c"}
TEXT = "".join(f"line {number};\n" for number in range(1, 21))


@pytest.fixture
def git(tmp_path):
    def run(*arguments):
        identity = ("-c", "user.name=t", "-c", "user.email=t@example.org")
        subprocess.run(
            ["git", *identity, *arguments], cwd=tmp_path, check=True, capture_output=True
        )

    (tmp_path / "server").mkdir()
    for name in ("a.c", "b.c", "other.c"):
        (tmp_path / "server" / name).write_text(TEXT.replace("line", name))
    run("init", "-b", "main")
    run("add", ".")
    run("commit", "-m", "start")
    return run


def test_only_this_branchs_changes_count_whether_committed_or_not(git, tmp_path):
    folder = tmp_path / "server"
    git("branch", "ours")
    (folder / "other.c").write_text("theirs\n")
    git("commit", "-am", "theirs")
    git("checkout", "ours")
    git("mv", "server/b.c", "server/moved é.c")
    (folder / "moved é.c").write_text(TEXT.replace("line 7;\n", "").replace("line", "b.c"))
    git("commit", "-am", "ours")
    edited = TEXT.replace("line 3;", "three;\nmore;").replace("line 9;", "  line 9;")
    (folder / "a.c").write_text(edited.replace("line", "a.c"), newline="\r\n")
    (folder / "new.c").write_text(TEXT)

    changes = changed_lines(folder, "main", FILES)

    assert 20 in changes.pop("new.c")[0]
    spans = {file: [(r.start, len(r)) for r in ranges] for file, ranges in changes.items()}
    assert spans == {"a.c": [(3, 2)], "moved é.c": [(6, 0)]}


def test_a_missing_git_is_named(tmp_path, monkeypatch, closed_path):
    monkeypatch.setenv("PATH", closed_path)
    with pytest.raises(CoachError, match="needs git, which is not installed"):
        changed_lines(tmp_path, "main", FILES)


@pytest.mark.parametrize("revision", ["nowhere", "--output=x", ""])
def test_an_unknown_revision_is_named(git, tmp_path, revision):
    with pytest.raises(CoachError, match="has no revision"):
        changed_lines(tmp_path / "server", revision, FILES)


def test_it_takes_a_git_checkout(mosquitto, tmp_path):
    with pytest.raises(CoachError, match="needs --source"):
        coach_select(Settings("mosquitto", changed_since="HEAD"), mosquitto)
    with pytest.raises(CoachError, match="not a git repository"):
        coach_select(Settings("mosquitto", source=tmp_path, changed_since="HEAD"), mosquitto)


def test_changes_become_executable_lines(mosquitto, line_of):
    index = line_of("handle__pingreq", "send__pingresp")
    line = mosquitto.program.lines[index]

    def chosen(start, stop):
        return touched(mosquitto.program, {line.file: [range(start, stop)]})

    assert chosen(line.number, line.number + 1) == [index]
    assert chosen(line.number, line.number) == [index], "a deletion just below it"
    assert chosen(1, 5) == chosen(line.number + 2, line.number + 3) == [], "outside any function"
