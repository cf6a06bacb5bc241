"""What a coach.toml says, checked."""

import difflib
import re
import shlex
import signal
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_args, get_origin

import attrs
from attrs import field, frozen

from coverage_coach import CoachError, Repair, Source, read_toml

#: Far more than any config or side file.
MOST_BYTES = 4 << 20
FACILITIES = {
    "files": Source.FILE,
    "persistence": Source.RESTART,
    "listeners": Source.SOCKET,
    "peer": Source.PEER,
    "tls": Source.TLS,
    "websocket": Source.FRAMING,
}
#: What `cannot` may name, and the repairs that each rules out.
ABILITIES = {
    "faults": (Repair.INJECT_FAULT,),
    "flags": (Repair.SET_FLAG,),
    "restart": (Repair.RESTART,),
    "signals": (Repair.SIGNAL, Repair.RELOAD),
    "time": (Repair.WAIT,),
}
ROLES = ("read", "dispatch", "opening", "config", "restore", "dial")

_TYPE_NAMES = {str: "text in quotes", int: "a whole number", list: "a list in [ ]", dict: "a table"}


@frozen
class Config:
    #: The file's name in the folder where the server runs.
    name: str = "server.conf"
    template: str = ""
    #: How one option is written, such as "{name} = {value}". Without it, none is added or changed.
    option: str = ""


@frozen
class Facility:
    """One way to switch on something that the baseline launch leaves off."""

    config: str
    files: dict[str, str] = field(factory=dict)


@frozen
class Description:
    protocol: str
    build: str
    launch: str
    source: str = "."
    #: Any number serves where only `{port}` names it, since ports are virtual.
    port: int = 10000
    dialects: list[str] = field(factory=list)
    cannot: list[str] = field(factory=list)
    signals: list[str] = field(factory=lambda: ["SIGHUP", "SIGUSR1", "SIGUSR2", "SIGINT"])
    stop: str = "SIGTERM"
    files: list[str] = field(factory=list)
    #: The core reads these three, as it does for any target.
    plugins: list[str] = field(factory=list)
    without: list[str] = field(factory=list)
    settings: Any = None
    environment: dict[str, str] = field(factory=dict)
    config: Config = field(factory=Config)
    roots: dict[str, list[str]] = field(factory=dict)
    facilities: dict[str, list[Facility]] = field(factory=dict)


def read_description(path: Path) -> Description:
    if not path.exists():
        raise CoachError(f"{path} does not exist; `coach init` writes one")
    table = read_toml(path)
    try:
        description = _structure(table, Description, "")
        _check(description)
    except CoachError as error:
        raise CoachError(f"{path}: {error}") from None
    return description


def _structure[T](value: Any, wanted: type[T], place: str) -> T:
    """Strict about keys and types, except that one item may stand for a list of one."""
    outer: Any = dict if attrs.has(wanted) else get_origin(wanted) or wanted
    if outer is Any:
        return value  # type: ignore[no-any-return]
    if outer is list and not isinstance(value, list):
        return _structure([value], wanted, place)
    found: object = type(value)
    if found is not outer:
        raise CoachError(f"`{place}` must be {_TYPE_NAMES[outer]}, not {value!r:.60}")
    inside = f"{place}." if place else ""
    result: Any = value
    if attrs.has(wanted):
        keys = attrs.fields_dict(wanted)
        _check_known("key", value, keys, inside)
        for name, key in keys.items():
            if key.default is attrs.NOTHING and name not in value:
                raise CoachError(f"the key `{inside}{name}` is missing")
        types: dict[str, Any] = {name: key.type for name, key in keys.items()}
        result = wanted(**{k: _structure(v, types[k], inside + k) for k, v in value.items()})
    elif outer is dict:
        result = {k: _structure(v, get_args(wanted)[1], inside + k) for k, v in value.items()}
    elif outer is list:
        result = [_structure(item, get_args(wanted)[0], place) for item in value]
    elif re.search("[\0\ud800-\udfff]", str(value)):
        raise CoachError(f"`{place}` holds a NUL or is not UTF-8")
    return result  # type: ignore[no-any-return]


def _check_known(what: str, given: Iterable[str], known: Iterable[str], inside: str = "") -> None:
    known = sorted(known)
    for word in given:
        if word not in known:
            near = difflib.get_close_matches(word, known, n=1)
            hint = f"did you mean `{near[0]}`?" if near else f"known: {', '.join(known)}"
            if inside and word in attrs.fields_dict(Description):
                hint = "it belongs at the top, above the first [table]"
            raise CoachError(f"unknown {what} `{inside}{word}`; {hint}")


def _check(description: Description) -> None:
    try:
        words = shlex.split(description.launch)
    except ValueError as error:
        raise CoachError(f"`launch` is not a command line: {error}") from None
    if not description.build.strip() or not words:
        key, what = ("build", "builds") if words else ("launch", "starts")
        raise CoachError(f"`{key}` is empty: write the command that {what} the server")
    if Path(words[0]).is_absolute() or ".." in Path(words[0]).parts:
        raise CoachError(
            f"`launch` starts with {words[0]}, but must name the built program by its path "
            "inside the source, such as build/server"
        )
    if "=" in words[0] or {"&&", "|", ";", ">", "&"}.intersection(words):
        raise CoachError(
            "`launch` is a program and its arguments, with no shell; variables go in [environment]"
        )
    if not 0 < description.port < 1 << 16:
        raise CoachError(f"`port` must be from 1 to 65535, not {description.port}")
    if "LD_PRELOAD" in description.environment:
        raise CoachError("[environment] cannot set LD_PRELOAD, through which the server is driven")
    _check_known("signal", [*description.signals, description.stop], signal.Signals.__members__)
    _check_known("ability", description.cannot, ABILITIES)
    _check_known("role", description.roots, ROLES, "roots.")
    _check_known("facility", description.facilities, FACILITIES, "facilities.")
    _check_config(description.config, description.facilities)


def _check_config(config: Config, facilities: Mapping[str, object]) -> None:
    if config.option and not re.fullmatch(r"[^\n]*\{name\}.+\{value\}.*", config.option):
        raise CoachError(
            '`config.option` must have {name} and then {value}, as in "{name} = {value}"'
        )
    if not config.name or config.name.startswith("/") or ".." in Path(config.name).parts:
        raise CoachError(f"`config.name` must be a file's name, not {config.name!r}")
    if facilities and not config.option:
        raise CoachError("[facilities] add to the config, and so need `config.option`")
