"""How to operate mosquitto."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from random import Random

from attrs import evolve

from coach_mosquitto.access import acl_file, file_setup, password_file, psk_file
from coach_mosquitto.bridges import peer_setup
from coach_mosquitto.build import build_broker, has_framing, has_newer_interface
from coach_mosquitto.config import BASELINE, CONFIG_NAME, config_file, render
from coach_mosquitto.engines import ENGINE_VARIABLES
from coach_mosquitto.listeners import framing_setup, socket_setup, tls_setup
from coach_mosquitto.modules import build_modules, has_stub, module_setup
from coach_mosquitto.modules.newer import newer_module_setup
from coach_mosquitto.pem import PEM_FORMATS, pem_file
from coach_mosquitto.persistence import database, restart_setup
from coach_mosquitto.roots import ROOTS
from coach_mosquitto.user_config import read_config
from coverage_coach import Build, File, Hints, Launch, Option, Setup, Source, Target

_SETUPS: Mapping[Source, Callable[[Random, bool], Setup]] = {
    Source.FILE: file_setup,
    Source.RESTART: restart_setup,
    Source.SOCKET: socket_setup,
    Source.PEER: peer_setup,
    Source.TLS: tls_setup,
    Source.FRAMING: framing_setup,
    Source.MODULE: module_setup,
}

_WRITERS: Mapping[str, Callable[[Random, Hints], bytes]] = {
    "acl": acl_file,
    "password": password_file,
    "psk": psk_file,
    "config": config_file,
    "persistence": database,
    **{format: partial(pem_file, format) for format in PEM_FORMATS},
}


class Mosquitto(Target):
    protocol: str = "mqtt"
    reader: str = "gcov"
    analyser: str | None = "gimple"
    roots: Mapping[str, Sequence[str]] = ROOTS
    signals: Sequence[str] = ("SIGHUP", "SIGUSR1", "SIGUSR2", "SIGINT", "SIGTERM")
    facilities: Sequence[Source] = tuple(each for each in _SETUPS if each is not Source.FRAMING)
    file_formats: Sequence[str] = tuple(_WRITERS)

    def __init__(self, version: str | None = None) -> None:
        self._version = version
        self._setups = dict(_SETUPS)

    @classmethod
    def claim(cls, argument: str) -> Mosquitto | None:
        name, at, version = argument.partition("@")
        return cls(version) if at and name == "mosquitto" else None

    def build(self, source: Path | None, arguments: Sequence[str]) -> Build:
        build = build_broker(source, arguments, self._version)
        modules = build_modules(build)
        if has_newer_interface(build):
            self._setups[Source.MODULE] = newer_module_setup
        present = {Source.MODULE: has_stub(modules), Source.FRAMING: has_framing(build)}
        self.facilities = tuple(each for each in _SETUPS if present.get(each, True))
        return evolve(build, modules=modules, variables={**build.variables, **ENGINE_VARIABLES})

    def baseline(self) -> Launch:
        return BASELINE

    def read_config(self, path: Path) -> Launch:
        return read_config(path)

    def config_files(self, options: Sequence[Option]) -> Sequence[File]:
        return (File(CONFIG_NAME, render(options), "config"),)

    def setup(self, facility: Source, rng: Random, plain: bool = False) -> Setup:
        if facility not in _SETUPS:
            return super().setup(facility, rng, plain)
        return self._setups[facility](rng, plain)

    def side_file(self, format: str, name: str, rng: Random, hints: Hints) -> File:
        if format not in _WRITERS:
            return super().side_file(format, name, rng, hints)
        return File(name, _WRITERS[format](rng, hints), format)
