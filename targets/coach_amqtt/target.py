"""How to operate amqtt."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from random import Random

from attrs import evolve

from coach_amqtt import facilities
from coach_amqtt.config import BASELINE, CONFIG_NAME, read_config, render
from coach_amqtt.serve import DEBUG_OPTION
from coach_plugins.coveragepy import build_package, is_python, require_module
from coach_plugins.sources import SourceTree, read_source
from coverage_coach import (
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
)

_NAME = "amqtt"
_LANDMARK = "broker.py"
#: The package also holds a client, commands, and plugins that need other services.
_NOT_THE_BROKER = tuple(
    f"{_NAME}/{part}"
    for part in ("client.py", "mqtt/protocol/client_handler.py", "scripts/", "contrib/")
)

_SETUPS: Mapping[Source, Callable[[Random, bool], Setup]] = {
    Source.SOCKET: facilities.socket_setup,
    Source.TLS: facilities.tls_setup,
    Source.FRAMING: facilities.framing_setup,
    Source.FILE: facilities.file_setup,
    Source.MODULE: facilities.module_setup,
}


class Amqtt(Target):
    protocol: str = "mqtt"
    #: It refuses a 3.1 client by its protocol name.
    dialects: Sequence[str] = ("3.1.1",)
    reader: str = "coveragepy"
    analyser: str | None = "python-syntax"
    roots: Mapping[str, Sequence[str]] = {
        "read": ("read_or_raise",),
        "opening": (
            "BrokerProtocolHandler.init_from_connect",
            "Broker._initialize_client_session",
            "Broker._handle_client_session",
        ),
        "config": ("BrokerConfig", "Config"),
        "server": ("Broker",),
        "modules": ("PluginManager",),
        "module base": ("BasePlugin",),
        "interface": ("BrokerContext",),
    }
    signals: Sequence[str] = ("SIGINT", "SIGTERM")
    facilities: Sequence[Source] = tuple(_SETUPS)
    file_formats: Sequence[str] = ("password",)
    cannot: Mapping[str, str] = {
        Repair.INJECT_FAULT: "amqtt's calls are made by the interpreter",
        Repair.RESTART: "amqtt saves nothing for its next start",
        Repair.RELOAD: "amqtt reads its config only once",
        Repair.PLAY_PEER: "amqtt has no bridges",
        Repair.SET_FLAG: "amqtt is started as a library, without flags",
    }

    def build(self, source: Path | None, arguments: Sequence[str]) -> Build:
        """`source` is the package's folder, or a checkout or a tarball that holds it."""
        if arguments:
            raise CoachError(f"amqtt takes no build arguments, but was given {arguments[0]!r}")
        # Even the user's own copy needs the libraries that the installed one brought.
        installed = require_module(_NAME, extra=_NAME)
        files = read_source(source or installed, is_python).files
        if _LANDMARK in files and "__init__.py" in files:
            files = {f"{_NAME}/{name}": entry for name, entry in files.items()}
        if f"{_NAME}/{_LANDMARK}" not in files:
            raise CoachError(f"{source} is not amqtt's source: it has no {_NAME}/{_LANDMARK}")
        package = {
            name: entry
            for name, entry in files.items()
            if name.startswith(f"{_NAME}/") and not name.startswith(_NOT_THE_BROKER)
        }
        script, stub = (Path(__file__).with_name(name) for name in ("serve.py", "coach_stub.py"))
        build = build_package(_NAME, SourceTree(package), script, _NAME, modules=[stub])
        return evolve(build, option_names=(DEBUG_OPTION,))

    def baseline(self) -> Launch:
        return BASELINE

    def read_config(self, path: Path) -> Launch:
        return read_config(path)

    def config_files(self, options: Sequence[Option]) -> Sequence[File]:
        return (File(CONFIG_NAME, render(options), "config"),)

    def setup(self, facility: Source, rng: Random, plain: bool = False) -> Setup:
        if facility not in _SETUPS:
            return super().setup(facility, rng, plain)
        return _SETUPS[facility](rng, plain)

    def side_file(self, format: str, name: str, rng: Random, hints: Hints) -> File:
        if format not in self.file_formats:
            return super().side_file(format, name, rng, hints)
        return File(name, facilities.password_file(rng), format)
