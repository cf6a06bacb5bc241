"""The broker's config, which is nested: the option `a.b` sets the key `b` of the section `a`.

A plugin's section has the dotted path of its class as its name, and lies under `plugins`.
"""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

lazy import yaml

from coverage_coach import CoachError, File, Launch, Option, read_input

CONFIG_NAME = "broker.yaml"
ALLOW_ANONYMOUS = "amqtt.plugins.authentication.AnonymousAuthPlugin.allow_anonymous"

BASELINE = Launch(
    options=(
        Option("listeners.default.type", "tcp"),
        Option("listeners.default.bind", "127.0.0.1:1883"),
        Option(ALLOW_ANONYMOUS, "true"),
    ),
    arguments=(CONFIG_NAME,),
)

#: A class's path ends at its first capitalised part.
_PLUGIN = re.compile(r"((?:[a-z_]\w*\.)+[A-Z]\w*)(?:\.(.+))?")
_PLAIN_KEY = re.compile(r"[a-z_][\w-]*")
#: Far above any real config. It bounds what YAML's aliases can make of a small file.
_MOST_VALUES = 100_000


def render(options: Iterable[Option]) -> bytes:
    """A later option replaces an earlier one. The result is JSON, which is also YAML."""
    config: dict[str, Any] = {}
    for option in options:
        *sections, key = _keys(option.name)
        section = config
        for name in sections:
            if not isinstance(section.get(name), dict):
                section[name] = {}
            section = section[name]
        section[key] = _value(option.value)
    return json.dumps(config, indent=2).encode() + b"\n"


def _keys(name: str) -> list[str]:
    if plugin := _PLUGIN.fullmatch(name):
        return ["plugins", plugin[1], *(plugin[2].split(".") if plugin[2] else ())]
    return name.split(".")


def _value(text: str) -> object:
    """JSON where it is JSON, an empty section where it is empty, and otherwise a string."""
    try:
        return json.loads(text or "{}")
    except ValueError:
        return text


def read_config(path: Path) -> Launch:
    """A setting whose key ends in `file` names a file, beside the config or from here."""
    try:
        config = yaml.safe_load(read_input(path))
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise CoachError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(config, dict) or not config or not _has_plain_keys(config):
        raise CoachError(f"{path}: an amqtt config is a YAML mapping, such as `listeners: ...`")
    _check_size(config, path)
    _put_plain_listener_first(config, path)
    options, files = [], list[File]()
    for name, value in _settings(config):
        if isinstance(value, str) and name.endswith("file"):
            named = next(filter(Path.exists, (path.parent / value, Path(value))), Path(value))
            files.append(File(f"{len(files)}-{named.name}", read_input(named)))
            value = files[-1].name
        bare = isinstance(value, str) and _value(value) == value
        options.append(Option(name, value if bare else json.dumps(value, default=str)))
    return Launch(tuple(options), tuple(files), BASELINE.arguments)


def _put_plain_listener_first(config: dict[str, Any], path: Path) -> None:
    """The baseline's client uses the first. Every other listener inherits from `default`."""
    match config.get("listeners"):
        case {"default": dict() as default, **others}:
            if default.get("ssl") or default.get("type", "tcp") != "tcp":
                raise CoachError(
                    f"{path}: the listener `default` must be plain TCP, which the starting corpus "
                    "speaks; give your TLS or WebSocket listener another name"
                )
            config["listeners"] = {"default": default, **others}


def _check_size(config: object, path: Path) -> None:
    values = [config]
    for value in values:
        values += (
            value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        )
        if len(values) > _MOST_VALUES:
            raise CoachError(f"{path}: more than the limit of {_MOST_VALUES:,} values")


def _has_plain_keys(section: dict[object, Any]) -> bool:
    return all(_PLAIN_KEY.fullmatch(str(key)) for key in section)


def _settings(config: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if key == "plugins" and isinstance(value, list):
            entries = (entry if isinstance(entry, dict) else {str(entry): {}} for entry in value)
            value = {name: settings for entry in entries for name, settings in entry.items()}
        plugins = value if key == "plugins" and isinstance(value, dict) else {}
        if plugins and all(_PLUGIN.fullmatch(str(name)) for name in plugins):
            for name, settings in plugins.items():
                yield from _flattened(name, settings or {})
        else:
            yield from _flattened(key, value)


def _flattened(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and value and _has_plain_keys(value):
        for key, inner in value.items():
            yield from _flattened(f"{name}.{key}", inner)
    else:
        yield name, value
