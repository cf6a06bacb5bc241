"""Origins from syntax trees, on a small server."""

import pytest

from coach_plugins.coveragepy.model import build_program
from coach_plugins.coveragepy.origins import with_origins
from coverage_coach import CoachError, Source

SERVER = """\
import os
import time
from typing import Literal


class PortConfig:
    limit: int = 0


class Config:
    ports: dict[Literal["main"] | str, PortConfig]
    mode: Literal["strict", "lax"] = "lax"


class Plugin:
    pass


class Audit(Plugin):
    class Config:
        verbose: bool = False

    def check(self):
        if self.config.verbose:
            print()


def receive(socket):
    return socket.recv(1)


class Server:
    def __init__(self, socket):
        self.greet(socket)
        self.handle(socket)

    def greet(self, socket):
        self.name = receive(socket)
        if self.name in self.clients:
            raise ValueError
        self.clients[self.name] = socket

    def handle(self, socket):
        kind = receive(socket)[0]
        if kind == 3:
            self.topics.append(kind)
        if self.name == b"admin":
            print()
        if not self.topics:
            print()
        if time.time() > 5:
            print()
        if self.config.get("mode"):
            print()
        if self.port.limit:
            print()
        if os.getenv("HOME"):
            print()
        if socket.mode:
            print()
"""
ROOTS = {
    "read": ["receive"],
    "opening": ["Server.greet"],
    "config": ["Config"],
    "server": ["Server"],
    "module base": ["Plugin"],
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy")
    (folder / "toy.py").write_text(SERVER)
    return folder


@pytest.fixture(scope="module")
def program(root):
    return with_origins(root, build_program(root)[0], ROOTS)


def arms_of(program, condition):
    (guard,) = (guard for guard in program.guards if guard.condition == condition)
    return {program.arms[arm].label: program.arms[arm] for arm in guard.arms}


@pytest.mark.parametrize(
    ("condition", "source", "name", "written_by"),
    [
        ("kind == 3", Source.MESSAGE, "", "kind = receive"),
        ("self.name == b'admin'", Source.OPENING, "", "self.name = receive"),
        ("not self.topics", Source.HISTORY, "", "self.topics.append"),
        ("self.name in self.clients", Source.OTHER_CLIENT, "", "self.clients[self.name] ="),
        ("time.time() > 5", Source.CLOCK, "", "if time.time()"),
        ("self.config.get('mode')", Source.OPTION, "mode", "mode: Literal"),
        ("self.port.limit", Source.OPTION, "ports.main.limit", "limit: int"),
        ("self.config.verbose", Source.OPTION, "toy.Audit.verbose", "verbose: bool"),
        ("os.getenv('HOME')", Source.VARIABLE, "HOME", "if os.getenv"),
    ],
)
def test_the_likeliest_origin(program, condition, source, name, written_by):
    origin = arms_of(program, condition)["true"].origins[0]
    assert (origin.source, origin.name) == (source, name)
    assert SERVER.split("\n")[program.lines[origin.line].number - 1].strip().startswith(written_by)


def test_an_attribute_that_only_shares_an_options_name_is_no_option(program):
    assert arms_of(program, "socket.mode")["true"].origins == ()


def test_the_arm_where_nothing_is_there_is_the_usual_one(program):
    for condition, usual in (("not self.topics", "true"), ("self.name in self.clients", "false")):
        assert [label for label, arm in arms_of(program, condition).items() if arm.usual] == [usual]


def test_an_options_values_come_from_its_type(program):
    guard = program.guards[arms_of(program, "self.config.get('mode')")["true"].guard]
    assert {b"strict", b"lax"} <= set(guard.strings)


def test_a_modules_methods_take_that_module(program):
    triggers = {f.name: [o.source for o in f.origins] for f in program.functions}
    assert (triggers["Audit.check"], triggers["Server.handle"]) == ([Source.MODULE], [])


def test_roots_that_name_nothing_are_refused(root):
    with pytest.raises(CoachError, match="none of the functions"):
        with_origins(root, build_program(root)[0], {"read": ["renamed"]})
