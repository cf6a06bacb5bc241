"""What an agent must not reach. Every file and listener that is aimed at belongs to the test."""

import os
import select
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from attrs import evolve

from coach_plugins.agents.views import Views
from coverage_coach import CoachError

BASELINE = ["listener 1883 127.0.0.1", "allow_anonymous true", "user root"]
SECRET = "kept_from_agents"


def play(agent, *options, steps=(), **launch):
    launch = {"options": [*BASELINE, *options], "arguments": ["-c", "broker.conf"], **launch}
    return agent("execute_scenario", scenario={"launch": launch, "steps": list(steps)})


def dial(agent, address):
    steps = [{"step": "wait", "seconds": 60}, {"step": "accept", "connection": "peer"}]
    return play(agent, "connection out", f"address {address}", "topic # out", steps=steps)


def test_ids_stay_in_the_cache(agent, subscribing, tmp_path):
    identity = agent("execute_scenario", scenario=subscribing(0) | {"launch": {}})["coverage_id"]
    assert agent("get_coverage_files", coverage_id=identity)
    cached = agent.coach.campaign / "trials" / f"{identity}.json"
    outside = Path(shutil.move(cached, tmp_path))
    cached.symlink_to(outside)
    stem = outside.with_suffix("")
    for name in (identity, str(stem), os.path.relpath(stem, cached.parent), "' OR 1 --"):
        assert "nothing has the id" in agent.mistake("get_coverage_files", coverage_id=name)
        assert "nothing has the id" in agent.mistake("execute_scenario", scenario={}, base=name)
    # Playing it again replaces the link, and does not write through it.
    outside.write_text(SECRET)
    agent("execute_scenario", scenario=subscribing(0) | {"launch": {}})
    assert outside.read_text() == SECRET and not cached.is_symlink()


def test_file_names_stay_in_the_source_root(agent, mosquitto, tmp_path):
    (outside := tmp_path / "outside.c").write_text(SECRET)
    relative = os.path.relpath(outside, mosquitto.build.source_root)
    for name in (str(outside), relative, f"src/../{relative}", "src/conf.c\0"):
        told = agent.mistake("get_file_coverage", coverage_id="campaign", filename=name)
        assert "leaves the source root" in told


def test_links_and_other_files_in_the_source_are_not_shown(mosquitto, tmp_path):
    (tmp_path / "outside.c").write_text(SECRET)
    root = tmp_path / "root"
    (root / "src").mkdir(parents=True)
    (root / ".hidden").mkdir()
    for name in ("server.key", ".hidden/notes.c", "own.c"):
        (root / name).write_text(SECRET)
    (root / "src/conf.c").symlink_to(tmp_path / "outside.c")
    (root / "folder").symlink_to(tmp_path)
    (root / "key.c").symlink_to("server.key")
    (root / "loop.c").symlink_to("loop.c")
    views = Views(evolve(mosquitto, build=evolve(mosquitto.build, source_root=root)))
    assert SECRET in "".join(views.annotated(0, "own.c"))
    for name in ("src/conf.c", "conf.c", "folder/outside.c"):
        with pytest.raises(CoachError, match="leaves the source root"):
            list(views.annotated(0, name))
    for name in ("server.key", "key.c", ".hidden/notes.c", "loop.c", "src", "", "x" * 5000):
        with pytest.raises(CoachError, match="source file"):
            list(views.annotated(0, name))


def test_a_scenario_supplies_no_file_outside_its_folder(agent, tmp_path):
    for name in (f"{tmp_path}/made", f"{'../' * 9}{tmp_path}/made"):
        file = {"name": name, "text": "x"}
        for scenario in (
            {"launch": {"files": [file]}},
            {"steps": [{"step": "write", "file": file}]},
        ):
            assert "outside the scratch" in agent.mistake("execute_scenario", scenario=scenario)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("way", ["{}", "../../../../../..{}", "modules/../../../../../../../..{}"])
def test_the_server_writes_nothing_outside_its_folder(agent, tmp_path, way):
    (tmp_path / "mine").write_text(SECRET)
    folder = way.format(tmp_path)
    for options in (
        [f"pid_file {folder}/made"],
        [f"log_dest file {folder}/mine"],
        ["persistence true", f"persistence_location {folder}/"],
        [f"listener 0 {folder}/mine"],
    ):
        assert any("Error" in line for line in play(agent, *options)["log"]), options
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"mine": SECRET}


def test_the_server_reads_nothing_outside_its_folder(agent, tmp_path):
    """The log quotes a config line that it does not know, and the agent reads the log."""
    file = {"name": "own.conf", "text": SECRET}
    assert SECRET in str(play(agent, arguments=["-c", "own.conf"], files=[file])["log"])
    (tmp_path / "private.conf").write_text(SECRET)
    for folder in (str(tmp_path), f"{'../' * 9}{tmp_path}", f"modules/{'../' * 12}{tmp_path}"):
        assert SECRET not in str(play(agent, arguments=["-c", f"{folder}/private.conf"]))
        assert SECRET not in str(play(agent, f"include_dir {folder}"))


def test_the_server_reaches_no_service_of_this_machine(agent):
    assert "peer <- CONNECT" in str(dial(agent, "127.0.0.1:11883")["transcript"])
    with socket.create_server(("127.0.0.1", 0)) as service:
        played = dial(agent, f"127.0.0.1:{service.getsockname()[1]}")
        assert any("Connecting bridge" in line for line in played["log"])
        assert not select.select([service], [], [], 0)[0]


def test_the_server_reaches_nothing_beyond_loopback(connect, fresh_campaign, tmp_path):
    namespace = ["unshare", "--map-root-user", "--net"]
    if not shutil.which("unshare") or subprocess.run([*namespace, "true"]).returncode:
        pytest.skip("this machine grants no network namespace in which to listen")
    script, notes = Path(__file__).with_name("watched_network.py"), tmp_path / "connections"
    with connect(fresh_campaign(), [*namespace, sys.executable, str(script), str(notes)]) as agent:
        played = dial(agent, "192.0.2.1:1883")
    assert any("Connecting bridge out (192.0.2.1:1883)" in line for line in played["log"])
    assert notes.read_text() == "b'control'\n"


@pytest.mark.parametrize("name", ["LD_PRELOAD", "LD_LIBRARY_PATH", "LD_AUDIT", "OPENSSL_CONF"])
def test_loader_variables_are_refused(agent, name):
    for variables, why in (({name: "x"}, "may not set"), ({f"A=1\0{name}": "x"}, "cannot be")):
        scenario = {"launch": {"variables": variables}}
        assert why in agent.mistake("execute_scenario", scenario=scenario)


def test_a_scenario_loads_no_code_of_its_own(agent, tmp_path):
    library = tmp_path / "own.so"
    code = f'__attribute__((constructor)) void run(void) {{ write(2, "{SECRET}", {len(SECRET)}); }}'
    compiler = ["gcc", "-shared", "-fPIC", "-include", "unistd.h", "-xc", "-", "-o", library]
    subprocess.run(compiler, input=code, text=True, check=True)
    loader = [sys.executable, "-c", "import ctypes, sys; ctypes.CDLL(sys.argv[1])", library]
    assert subprocess.run(loader, capture_output=True, text=True).stderr == SECRET

    file = {"name": "own.so", "hex": library.read_bytes().hex()}
    for path in ("./own.so", "own.so", library, f"modules/{'../' * 12}{library}"):
        log = str(play(agent, f"plugin {path}", files=[file])["log"])
        assert "Unable to load" in log and SECRET not in log
    among_modules = {"launch": {"files": [file | {"name": "modules/own.so"}]}}
    assert "own modules" in agent.mistake("execute_scenario", scenario=among_modules)
