"""How to operate amqtt."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from random import Random

from coach_amqtt.config import BASELINE, CONFIG_NAME, render
from coach_plugins.coveragepy import build_package, is_python, require_module
from coach_plugins.sources import SourceTree, read_source
from coverage_coach import Build, CoachError, File, Hints, Launch, Option, Setup, Source, Tls

_NAME = "amqtt"
_LANDMARK = "broker.py"


class Amqtt:
    protocol: str = "mqtt"
    reader: str = "coveragepy"
    analyser: str | None = None
    executor: str = "lockstep"
    roots: Mapping[str, Sequence[str]] = {}
    signals: Sequence[str] = ("SIGINT", "SIGTERM")
    facilities: Sequence[Source] = (Source.SOCKET, Source.TLS)
    file_formats: Sequence[str] = ()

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
        package = {name: entry for name, entry in files.items() if name.startswith(f"{_NAME}/")}
        script = Path(__file__).with_name("serve.py")
        return build_package(_NAME, SourceTree(package), script, extra=_NAME)

    def baseline(self) -> Launch:
        return BASELINE

    def config_files(self, options: Sequence[Option]) -> Sequence[File]:
        return (File(CONFIG_NAME, render(options), "config"),)

    def setup(self, facility: Source, rng: Random, plain: bool = False) -> Setup:
        if facility is Source.SOCKET:
            options = [Option("listeners.second.bind", "127.0.0.1:1884")]
            if not plain:
                options.append(Option("listeners.second.max_connections", str(rng.randint(0, 2))))
            return Setup(tuple(options))
        if facility is Source.TLS:
            return _tls(client_certificate=not plain and rng.random() < 0.5)
        raise CoachError(f"amqtt has no facility '{facility}'")

    def side_file(self, format: str, name: str, rng: Random, hints: Hints) -> File:
        raise CoachError(f"amqtt has no file format '{format}'")


def _tls(client_certificate: bool) -> Setup:
    from coach_plugins.tls import authority, issue

    server, client = issue("localhost", ("localhost", "127.0.0.1")), issue("client")
    pems = {
        "cafile": authority().certificate,
        "certfile": server.certificate,
        "keyfile": server.key,
    }
    return Setup(
        options=(
            Option("listeners.default.ssl", "true"),
            *(Option(f"listeners.default.{key}", f"{key}.pem") for key in pems),
        ),
        files=tuple(File(f"{key}.pem", pem.encode()) for key, pem in pems.items()),
        tls=Tls(client.certificate, client.key) if client_certificate else Tls(),
    )
