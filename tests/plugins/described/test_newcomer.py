"""`coach init`, and what `coach doctor` says about each way to get a description wrong."""

import shutil
import tomllib
from pathlib import Path

import pytest

from coach_plugins.described import DescribedServer
from coach_plugins.described.starter import starter
from coverage_coach.doctor import examine

PUPPET = Path(__file__).parents[1] / "execution/puppet.c"
BUILD = 'build = "cc -w puppet.c -o puppet -ldl -lpthread"'


def test_init_fills_in_what_cmake_says_and_overwrites_nothing(relay_file, coach, tmp_path):
    shutil.copy(relay_file.with_name("CMakeLists.txt"), tmp_path)
    coach("init", cwd=tmp_path)
    path = tmp_path / "coach.toml"
    assert DescribedServer(path).protocol == "mqtt"
    assert 'launch = "build/relay"' in path.read_text()
    path.write_text("mine")
    assert "exists already" in coach.refusal("init", tmp_path)
    assert path.read_text() == "mine"


@pytest.mark.parametrize(
    ("files", "launch"),
    [
        (
            {
                "CMakeLists.txt": "project(Quay C)\nadd_executable(quay_test t.c)",
                "cli/CMakeLists.txt": "add_executable(quayctl main.c)",
                "src/CMakeLists.txt": "add_executable(${PROJECT_NAME} main.c)",
            },
            "build/src/Quay",
        ),
        (
            {"meson.build": "", "a/meson.build": "executable('pub')\nexecutable('quayd')"},
            "build/a/quayd",
        ),
        ({"configure.ac": "", "src/Makefile.am": "sbin_PROGRAMS = quayd"}, "src/quayd"),
        ({"Makefile": "BIN := out/quay\nall: $(BIN)\n$(BIN): a.o\n\tcc $^ -o $@"}, "out/quay"),
        ({"CMakeLists.txt": "add_executable(${UNKNOWN} main.c)"}, "build/server"),
    ],
)
def test_init_finds_the_server_among_the_programs(tmp_path, files, launch):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert tomllib.loads(starter(tmp_path))["launch"] == launch


def test_every_commented_key_of_the_starter_is_valid(coach, tmp_path):
    coach("init", tmp_path)
    (tmp_path / "users.txt").touch()
    path = tmp_path / "coach.toml"
    lines = path.read_text().splitlines()
    prose = [at for at, line in enumerate(lines) if line[2:3].isupper() and " = " not in line]
    keys = [
        line.removeprefix("# ")
        for at, line in enumerate(lines)
        if at not in prose and (" = " in line or line.startswith(("# [", '# """')))
    ]
    path.write_text("\n".join(keys))
    assert DescribedServer(path).facilities == ["tls"]


def test_a_missing_file_points_to_init(coach, tmp_path):
    assert "`coach init` writes one" in coach.refusal("doctor", tmp_path / "coach.toml")


def test_doctor_passes_a_good_description(relay, relay_file):
    checks = {check.name: check for check in examine(str(relay_file), None, ())}
    assert all(check.passed for check in checks.values())
    assert checks["reply"].detail == "CONNACK"
    assert "rests on probes" in checks["model"].detail


@pytest.mark.parametrize(
    ("text", "failing", "words"),
    [
        ('build = "no-such-tool"\nlaunch = "puppet"', "build", "no-such-tool: "),
        (f'{BUILD}\nlaunch = "bin/puppet"', "build", "which are: puppet"),
        (f'{BUILD}\nlaunch = "puppet"', "start", "exit status 1\nIt runs in a folder"),
        (f'{BUILD}\nlaunch = "puppet epoll deaf"', "stop", "after SIGTERM\nSet `stop`"),
        (f'{BUILD}\nlaunch = "puppet epoll control-port"\nport = 7', "reply", "Set `port`"),
        (f'{BUILD}\nlaunch = "puppet epoll deaf"\nstop = "SIGKILL"', "", ""),
        (f'{BUILD}\nlaunch = "puppet worker deaf"\nstop = "SIGKILL"', "", ""),
    ],
)
def test_doctor_names_the_step_that_fails_and_what_to_do(tmp_path, text, failing, words):
    shutil.copy(PUPPET, tmp_path)
    (tmp_path / "coach.toml").write_text(f'protocol = "mqtt"\nwithout = ["gimple"]\n{text}')
    *_, last = examine(str(tmp_path / "coach.toml"), None, ())
    assert (last.name, last.passed) == ((failing, False) if failing else ("repeat", True))
    assert words in last.detail


@pytest.mark.parametrize(("without", "model"), [("[]", "traced"), ('["gimple"]', "none")])
def test_doctor_models_a_loop_without_end_unless_told_not_to(tmp_path, without, model):
    (tmp_path / "main.c").write_text(
        "void spin(void) { for (;;) {} }\n"
        "int main(int count, char **words) { if (count > 1) spin(); }\n"
    )
    (tmp_path / "coach.toml").write_text(
        f'protocol = "mqtt"\nbuild = "cc main.c"\nlaunch = "a.out"\nwithout = {without}'
    )
    checks = {check.name: check for check in examine(str(tmp_path / "coach.toml"), None, ())}
    assert model in checks["model"].detail
