"""How to operate a server of which only its coach.toml is known."""

import shlex
import signal
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from random import Random
from textwrap import dedent
from typing import Self

import structlog
from attrs import evolve

from coach_plugins.described.description import ABILITIES, FACILITIES, MOST_BYTES, read_description
from coach_plugins.described.names import likely_option_names
from coach_plugins.described.syntax import Syntax
from coach_plugins.framing import websocket
from coach_plugins.gcc import build_with_command, compiled_units, is_code_or_recipe
from coach_plugins.sources import read_whole_source
from coverage_coach import (
    PEER_PORT,
    Build,
    CoachError,
    File,
    Hints,
    Launch,
    Option,
    Repair,
    Setup,
    Source,
    Target,
    Tls,
    read_text,
)
lazy from coach_plugins.tls import authority, issue

log = structlog.get_logger()

FILE_NAME = "coach.toml"
#: Clients prefer a listener on this port, which is how a facility draws them to one that it adds.
NEW_PORT = PEER_PORT + 1


class DescribedServer(Target):
    reader: str = "gcov"
    analyser: str | None = "gimple"
    #: What `coach doctor` says beside each check that fails.
    advice: Mapping[str, str] = {
        "build": "`build` runs in a copy of `source`: try the same command there by hand. If that "
        "works, docs/servers.md says how this build differs.",
        "start": "It runs in a folder that holds only [config] and `files`, with no variables but "
        "[environment]. Check those, and the arguments in `launch`.",
        "listen": "Make `launch` or [config] switch on a TCP listener.",
        "stop": 'Set `stop` to the signal on which it exits, or to "SIGKILL" to skip its shutdown.',
        "reply": "Set `port` to the one on which it serves this protocol, without TLS.",
        "counters": "`build` must compile the code that serves clients, not link a prebuilt copy.",
        "search": "If it does its work in constructors that run before main, move that into main.",
    }

    def __init__(self, path: Path = Path(FILE_NAME)) -> None:
        self._path = path
        self._said = said = read_description(path)
        self._folder = path.resolve().parent
        self._syntax = Syntax(said.config.option) if said.config.option else None
        self._program, *self._arguments = map(self._filled, shlex.split(said.launch))
        self._side_files = {
            name: self._filled(text).encode()
            for ways in said.facilities.values()
            for way in ways
            for name, text in way.files.items()
        }
        self._baseline = self._launch(dedent(said.config.template), ())
        self.argument = str(path.resolve())
        self.source: Path = self._folder / Path(said.source).expanduser()
        self.protocol, self.dialects = said.protocol, said.dialects
        self.stop = signal.Signals[said.stop]
        self.ports = (NEW_PORT, said.port)
        self.roots: Mapping[str, Sequence[str]] = said.roots
        self.signals: Sequence[str] = said.signals
        self._ways = {FACILITIES[name]: ways for name, ways in said.facilities.items() if ways}
        self.facilities: Sequence[Source] = list(self._ways)
        self.cannot = {
            repair: f"{path.name} says that it cannot take {ability}"
            for ability in said.cannot
            for repair in ABILITIES[ability]
        }
        if not self._syntax:
            self.cannot[Repair.SET_OPTION] = f"{path.name} has no `config.option`"
        #: Each side file of the description is the one example of a format.
        self.file_formats: Sequence[str] = list(self._side_files)

    @classmethod
    def claim(cls, argument: str) -> Self | None:
        """A TOML file, or the path of a folder that holds a coach.toml."""
        path = Path(argument)
        if argument.endswith(".toml"):
            return cls(path)
        return cls(path / FILE_NAME) if path.is_dir() and path.name != argument else None

    def build(self, source: Path | None, arguments: Sequence[str]) -> Build:
        source = source or self.source
        tree = read_whole_source(source, is_code_or_recipe)
        if not tree.files:
            raise CoachError(f"{source} holds no C or C++ source; set `source` in {self._path}")
        build = build_with_command(tree, self._said.build, Path(self._program), arguments)
        if not all(unit.dump for unit in compiled_units(build)):
            if self.analyser:
                log.warning("the program model cannot read C++, so diagnosis rests on probes")
            self.analyser = None
            readers = self.roots.get("config", ())
            build = evolve(build, option_names=likely_option_names(tree, readers))
        variables = {name: self._filled(text) for name, text in self._said.environment.items()}
        # The executor finds out for itself whether the program can be played again in place.
        return evolve(build, variables=variables, forkable=True)

    def baseline(self) -> Launch:
        return self._baseline

    def read_config(self, path: Path) -> Launch:
        text, folder = read_text(path, MOST_BYTES), path.parent
        words = dict.fromkeys(text.translate(str.maketrans("=\"';,", "     ")).split())
        named = [word for word in words if _is_file_within(folder, word)]
        return self._launch(text, [file for name in named for file in _copies(folder, name)])

    def config_files(self, options: Sequence[Option]) -> Sequence[File]:
        return [File(self._said.config.name, self._syntax.render(options))] if self._syntax else []

    def setup(self, facility: Source, rng: Random, plain: bool = False) -> Setup:
        if not self._syntax or facility not in self.facilities:
            raise CoachError(f"{self._path} describes no facility for {facility}")
        ways = self._ways[facility]
        way = ways[0] if plain else rng.choice(ways)
        files = [File(name, self._filled(text).encode(), name) for name, text in way.files.items()]
        options = self._syntax.parse(self._filled(dedent(way.config)))
        framing = websocket(self.protocol, rng, plain) if facility is Source.FRAMING else None
        setup = Setup(options, tuple(files), dials=facility is Source.PEER, framing=framing)
        return _with_certificates(setup, rng, plain) if facility is Source.TLS else setup

    def side_file(self, format: str, name: str, rng: Random, hints: Hints) -> File:
        if format not in self._side_files:
            raise CoachError(f"{self._path} has no side file {format!r}")
        return File(name, self._side_files[format], format)

    def _filled(self, text: str) -> str:
        """Not `str.format`: many configs have braces of their own."""
        values = {
            "config": self._said.config.name,
            "port": self._said.port,
            "new_port": NEW_PORT,
            "peer_port": PEER_PORT,
        }
        for name, value in values.items():
            text = text.replace(f"{{{name}}}", str(value))
        return text

    def _launch(self, config: str, more_files: Sequence[File]) -> Launch:
        config = self._filled(config)
        files = [file for name in self._said.files for file in self._listed(name)]
        if config and not self._syntax:
            files.append(File(self._said.config.name, config.encode(errors="surrogateescape")))
        return Launch(
            self._syntax.parse(config) if self._syntax else (),
            tuple({file.name: file for file in (*more_files, *files)}.values()),
            tuple(self._arguments),
        )

    def _listed(self, name: str) -> Iterator[File]:
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise CoachError(f"{self._path}: `files` names {name}, which is not in its own folder")
        if (self._folder / name).exists():
            yield from _copies(self._folder, name)
        elif name.endswith("/"):
            yield File(name, b"")
        else:
            raise CoachError(f"{self._path}: `files` names {name}, which does not exist")


def _is_file_within(folder: Path, name: str) -> bool:
    inside = len(name) < 256 and not name.startswith("/") and ".." not in name.split("/")
    return inside and "\0" not in name and (folder / name).is_file()


def _copies(folder: Path, name: str) -> Iterator[File]:
    room, top = MOST_BYTES, folder / name
    if top.is_dir():
        yield File(f"{Path(name)}/", b"")
    for path in sorted(top.rglob("*")) if top.is_dir() else [top]:
        if path.is_file():
            if (room := room - path.stat().st_size) < 0:
                raise CoachError(f"{top}: larger than the limit of {MOST_BYTES >> 20} MiB")
            yield File(str(path.relative_to(folder)), path.read_bytes())


def _with_certificates(setup: Setup, rng: Random, plain: bool) -> Setup:
    server, client = issue("localhost", ("localhost", "127.0.0.1")), issue("client")
    pems = {
        "ca.pem": authority().certificate,
        "server.pem": server.certificate,
        "server.key": server.key,
    }
    files = tuple(File(name, pem.encode()) for name, pem in pems.items())
    tls = Tls(client.certificate, client.key) if plain or rng.random() < 0.7 else Tls()
    return evolve(setup, files=files + setup.files, tls=tls)
