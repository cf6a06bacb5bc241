"""A user's config as a launch that needs nothing outside its scratch folder and loopback."""

import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import structlog

from coach_mosquitto.config import BASELINE, render
from coach_mosquitto.modules.library import module_name
from coach_mosquitto.plain_listener import add_plain_listener_if_needed
from coach_mosquitto.user_files import FOLDER, Copies
from coverage_coach import MODULES_FOLDER, PEER_PORT, CoachError, File, Launch, Option, read_text

MAX_CONFIG_BYTES = 1 << 20

#: The options that name a file to read, and its format.
_SIDE_FILES = {
    "acl_file": "acl",
    "password_file": "password",
    "psk_file": "psk",
    "crlfile": "crl",
    "dhparamfile": "dhparam",
    **dict.fromkeys(("cafile", "bridge_cafile"), "ca"),
    **dict.fromkeys(("certfile", "bridge_certfile"), "certificate"),
    **dict.fromkeys(("keyfile", "bridge_keyfile"), "key"),
}
_REPLACED_VALUES = {
    # What the broker writes. Each play starts without a database, as in a fuzzer's harness.
    "pid_file": "broker.pid",
    "persistence_location": ".",
    "persistence_file": "mosquitto.db",
    # The player is the only peer, and it checks no secret. Options get printed; files do not.
    "address": f"127.0.0.1:{PEER_PORT}",
    "addresses": f"127.0.0.1:{PEER_PORT}",
    **dict.fromkeys(("password", "remote_password", "local_password"), "redacted"),
    "bridge_psk": "01" * 16,
    "tls_engine_kpass_sha1": "0" * 40,
    "bridge_bind_address": "127.0.0.1",
    "bind_interface": "lo",
}
_PLUGINS = ("plugin", "auth_plugin", "global_plugin", "plugin_load")
_STUB = f"{MODULES_FOLDER}/{module_name(5)}"

log = structlog.get_logger()


def read_config(path: Path) -> Launch:
    reader = _Reader(path.parent)
    main = reader.read(path, is_main=True)
    add_plain_listener_if_needed(main, reader.included)
    files = (main, *reader.included.values())
    logs = {option.value for file in files for option in file if option.name == "log_dest"}
    if logs and not logs & {"stdout", "stderr"}:
        # Otherwise nobody could say why the broker does not start.
        main.append(Option("log_dest", "stderr"))
    main += (option for option in BASELINE.options if option.name == "user")
    included = (File(name, render(options), "config") for name, options in reader.included.items())
    return Launch(tuple(main), (*reader.copies.files, *included), BASELINE.arguments)


class _Reader:
    def __init__(self, folder: Path) -> None:
        self.copies = Copies(folder)
        #: The options of each included file, by its new name, in the order that the broker reads.
        self.included: dict[str, list[Option]] = {}
        self._bound: set[tuple[str, str]] = set()
        self._included_folders = count(1)

    def read(self, path: Path, is_main: bool) -> list[Option]:
        options: list[Option] = []
        for number, row in enumerate(re.split(r"\r\n?|\n", read_text(path, MAX_CONFIG_BYTES)), 1):
            name, *value = row.strip().split(maxsplit=1) or ["#"]
            if name.startswith("#") or (name == "include_dir" and not is_main):
                continue
            place = f"{path}:{number}"
            if not re.fullmatch(r"[a-z][!-~]*", name):
                raise CoachError(f"{place}: not a line of a mosquitto config")
            try:
                options += self._confined(Option(name, "".join(value)), place)
            except CoachError as error:
                raise CoachError(f"{place}: {name}: {error}") from None
        return options

    def _confined(self, option: Option, place: str) -> Iterator[Option]:
        name, value = option.name, option.value
        if name == "user" or name.startswith(("plugin_opt_", "auth_opt_")):
            return
        if name in _PLUGINS:
            log.warning(f"{place}: your plugin is not loaded; one that allows everything stands in")
            label = value.split()[:1] if name == "plugin_load" else []
            yield Option(name, " ".join((*label, _STUB)))
            yield Option("plugin_opt_events", "login access")
        else:
            # The broker has its own words for an option without a value.
            yield Option(name, self._value(name, value) if value else "")

    def _value(self, name: str, value: str) -> str:
        if name in _SIDE_FILES:
            return self.copies.file(value, _SIDE_FILES[name])
        match name, value.split():
            case "include_dir", _:
                return self._include(value)
            case "capath", _:
                return self.copies.authorities(value)
            case "bridge_capath" | "http_dir", _:
                return self.copies.empty_folder(name)
            case "log_dest", ["file", _, *_]:
                return "file broker.log"
            case "listener", ["0", _, *_]:
                return f"0 {self._free('0', 'broker{}.sock')}"
            case "listener", [port, host, *_] if not host.startswith("#"):
                return f"{port} {self._loopback(port, host)}"
            case "bind_address", [host, *_]:
                return self._loopback("", host)
        return _REPLACED_VALUES.get(name, value)

    def _loopback(self, port: str, host: str) -> str:
        """Listeners that share a port keep addresses of their own."""
        if ":" in host and (port, "::1") not in self._bound:
            self._bound.add((port, "::1"))
            return "::1"
        return self._free(port, "127.0.0.{}")

    def _free(self, port: str, pattern: str) -> str:
        address = next(a for a in map(pattern.format, count(1)) if (port, a) not in self._bound)
        self._bound.add((port, address))
        return address

    def _include(self, value: str) -> str:
        folder = f"{FOLDER}/included-{next(self._included_folders)}"
        self.copies.files.append(File(f"{folder}/", b""))
        found = (path for path in self.copies.folder(value).glob("?*.conf") if path.is_file())
        # The broker's order: letter by letter, with case deciding between the same letter.
        for path in sorted(found, key=lambda path: [(char.upper(), char) for char in path.name]):
            self.included[f"{folder}/{path.name}"] = self.read(path, is_main=False)
        return folder
