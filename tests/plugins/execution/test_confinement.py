"""Each promise, against files and listeners of the test's own, for each kind of user."""

import ctypes
import multiprocessing
import os
import select
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from attrs import evolve

from coach_plugins.execution import LockstepExecutor, workspace
from coverage_coach import PEER_PORT, CoachError, Ending, File, WriteFile

NOBODY = 65534
LOOPBACK = 0x7F000001
PR_SET_DUMPABLE = 4


@pytest.fixture(scope="module")
def commons(puppet_subject):
    """A folder that anyone may use, with a copy of the puppet and the runtime in it."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        shutil.copy(puppet_subject.build.plain[0], folder)
        shutil.copy(workspace.runtime_library(), folder)
        yield folder


@pytest.fixture
def outside(commons):
    """Nothing but confinement keeps the server from writing here."""
    folder = Path(tempfile.mkdtemp(dir=commons))
    folder.chmod(0o777)
    (folder / "precious").write_text("kept")
    (folder / "precious").chmod(0o666)
    return folder


@pytest.fixture(params=["as is", "as is, isolated", "ordinary", "ordinary, isolated"])
def tell(request, puppet_subject, puppeteer, commons):
    """Plays lines in a worker of one kind, and returns the answers."""
    if "ordinary" in request.param and os.geteuid():
        pytest.skip("the tests run as an ordinary user already")
    build = puppet_subject.build
    meter = puppet_subject.reader.meter(build, build.plain)

    def work(pipe, lines, launch):
        command = (str(commons / "puppet"),)
        reader = type("Reader", (), {"meter": lambda *_: meter})
        subject = evolve(
            puppet_subject, reader=reader, build=evolve(build, plain=command, search=command)
        )
        workspace.runtime_library = lambda: commons / "runtime.so"
        if "ordinary" in request.param:
            become_nobody()
        if "isolated" in request.param:
            LockstepExecutor.isolate()
        puppet = puppeteer(subject)
        pipe.send(puppet.said(puppet.replay(*lines, **launch)))
        puppet.executor.close()

    def tell(*lines, **launch):
        ours, theirs = multiprocessing.Pipe()
        worker = multiprocessing.get_context("fork").Process(
            target=work, args=(theirs, lines, launch)
        )
        worker.start()
        theirs.close()
        answers = ours.recv()
        worker.join()
        return answers

    return tell


def become_nobody():
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)
    # A change of user hides the process's own files in /proc from it.
    ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 1, 0, 0, 0)


def test_writes_stay_in_the_scratch_folder(tell, outside):
    precious, new = outside / "precious", outside / "new"
    lines = [f"{verb} {precious}" for verb in ("create", "append", "remove", "move", "link")]
    lines += [f"{verb} {new}" for verb in ("create", "mkdir", "bind-file")]
    lines += [f"create ../../../../..{new}", "create ../beside"]
    assert tell("create inside", *lines) == ["ok"] + ["EACCES"] * len(lines)
    assert [(path.name, path.read_text()) for path in outside.iterdir()] == [("precious", "kept")]


def test_the_kernel_stops_a_write_that_goes_round_the_c_library(tell, outside):
    if ctypes.CDLL(None).syscall(444, None, 0, 1) < 2:
        pytest.skip("this kernel lacks Landlock")
    assert tell("create-directly inside", f"create-directly {outside}/new") == ["ok", "EACCES"]
    assert not (outside / "new").exists()


def test_the_server_has_a_tmp_of_its_own(tell, commons):
    if commons.parent != Path("/tmp"):
        pytest.skip("temporary folders are not in /tmp")
    lock = commons / "server.lock"
    lines = (f"exists {lock}", f"create {lock}", f"exists {lock}", f"bind-file {commons}/control")
    assert tell(*lines) == ["ENOENT", "ok", "ok", "ok"]
    assert not lock.exists() and not (commons / "control").exists()


def test_temporary_files_are_private_too(tell, outside):
    before = set(Path("/tmp").glob("puppet??????"))
    assert tell("temporaries /tmp", f"temporaries {outside}") == ["ok", "EACCES"]
    assert set(Path("/tmp").glob("puppet??????")) == before
    assert [path.name for path in outside.iterdir()] == ["precious"]


def test_raising_a_limit_is_only_pretended(tell):
    before, raised, after = tell("limit", "raise-limit", "limit")
    assert (raised, after) == ("ok", before)


def test_only_the_player_can_be_reached(tell, outside):
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as local:
        local.bind(str(outside / "socket"))
        (outside / "socket").chmod(0o777)
        local.listen()
        dials = (f"dial {tcp.getsockname()[1]}", f"dial-file {outside}/socket", f"dial {PEER_PORT}")
        assert tell(*dials, "datagram") == ["ECONNREFUSED", "ECONNREFUSED", "ok", "EACCES"]
        assert select.select([tcp, local], [], [], 0)[0] == []


def test_a_listener_on_every_interface_gets_loopback(tell):
    assert tell("real-address") == [str(LOOPBACK)]


def test_no_other_process_can_be_signalled(tell):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        assert tell(f"signal {bystander.pid}") == ["ESRCH"]
    assert bystander.returncode == 0


def test_only_localhost_resolves(tell):
    assert tell("resolve localhost", "resolve name.invalid") == ["ok", "ENOENT"]


@pytest.fixture(scope="module")
def library(commons):
    path = commons / "library.so"
    command = ["gcc", "-shared", "-fPIC", "-x", "c", "-", "-o", path]
    subprocess.run(command, input="int value;", text=True, check=True)
    return path


def test_no_code_but_the_adapters_is_loaded(tell, library):
    files = (File("own.so", library.read_bytes()),)
    assert tell("load ./own.so", f"load {library}", files=files) == ["ENOEXEC"] * 2


def test_the_adapters_module_is_loaded(puppet_subject, puppeteer, library):
    build = evolve(puppet_subject.build, modules=library.parent)
    puppet = puppeteer(evolve(puppet_subject, build=build))
    answers = puppet.said(puppet.replay("load modules/library.so", "create modules/new.so"))
    puppet.executor.close()
    assert answers == ["ok", "EACCES"]


@pytest.mark.parametrize("name", ["LD_PRELOAD", "LD_AUDIT", "GCONV_PATH", "OPENSSL_CONF"])
def test_loader_variables_are_refused(play, name):
    with pytest.raises(CoachError, match=f"may not set {name}"):
        play(variables=((name, "own"),))


def test_a_scenarios_files_cannot_lie_outside(play, outside):
    for name in (f"{outside}/new", f"../../../../..{outside}/new", "modules/new.so"):
        with pytest.raises(CoachError, match="would lie"):
            play(files=(File(name, b""),))
        with pytest.raises(CoachError, match="would lie"):
            play(WriteFile(File(name, b"")))
    assert not (outside / "new").exists()


def test_a_descriptor_left_open_does_not_reach_the_server(play, puppet, outside):
    with (outside / "left-open").open("w") as file:
        os.set_inheritable(file.fileno(), True)
        assert puppet.said(play(f"write-to {file.fileno()}")) == ["EBADF"]
    assert not (outside / "left-open").read_text()
    assert puppet.executor._can_reside


def processes_in(folder):
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        try:
            if str(link.readlink()).startswith(str(folder)):
                found.append(int(link.parent.name))
        except OSError:
            continue
    return found


def soon(condition):
    deadline = time.monotonic() + 10
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


@pytest.mark.parametrize("how", ["epoll", "worker", "epoll daemon"])
def test_a_child_ends_with_its_play(puppet, how):
    execution = puppet.replay("fork", "ping", how=how)
    assert (execution.ending, puppet.said(execution)) == (Ending.FINISHED, ["ok", "ok"])
    assert soon(lambda: not processes_in(puppet.executor._workspace.scratch))
    assert puppet.search("fork", how=how).ending is Ending.FINISHED


@pytest.mark.parametrize("path", ["search", "replay"])
def test_nothing_is_left_when_the_player_is_killed(puppet_subject, puppeteer, path):
    ours, theirs = multiprocessing.Pipe()

    def work():
        puppet = puppeteer(puppet_subject)
        theirs.send(puppet.executor._workspace.scratch)
        while True:
            getattr(puppet, path)("fork", "deaf", "create ready", "hang", how="epoll daemon")

    worker = multiprocessing.get_context("fork").Process(target=work)
    worker.start()
    scratch = ours.recv()
    try:
        assert soon(lambda: (scratch / "ready").exists() and len(processes_in(scratch)) >= 2)
    finally:
        os.kill(worker.pid, signal.SIGKILL)
        worker.join()
    assert soon(lambda: not processes_in(scratch) and not scratch.parent.exists())
