"""Which plugins the user wants, and their settings: from coach.toml, variables and options."""

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args, get_origin

import attrs
from attrs import field, frozen

from coverage_coach.errors import CoachError
from coverage_coach.model.scenario_file import read_text
from coverage_coach.model.serial import json_converter, suggestion

FILE_NAME = "coach.toml"
#: Far more than any description, with its config and side files written out in it.
_MOST_BYTES = 4 << 20
_KEYS = ("plugins", "without", "settings")
#: A file with any of these describes a server, and its choice is for that server alone.
_SERVER_KEYS = {"protocol", "build", "launch"}


def read_toml(path: Path) -> dict[str, Any]:
    text = re.sub(r"[ \t]*(\r\n?|\n)", "\n", read_text(path, _MOST_BYTES))
    try:
        return tomllib.loads(text.replace("\N{NO-BREAK SPACE}", " "))  # as pasted from a web page
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise CoachError(f"{path}: not valid TOML: {error}") from None


@frozen
class Given:
    """One setting as the user wrote it, and where."""

    value: Any
    place: str


@frozen
class Choice:
    only: Sequence[str] = ()
    without: Sequence[str] = ()
    #: Both by plugin, then by setting. Variables come between the two.
    from_file: Mapping[str, Mapping[str, Given]] = field(factory=dict)
    from_options: Mapping[str, Mapping[str, Given]] = field(factory=dict)
    variables: Mapping[str, str] = field(factory=dict, repr=False)
    #: The file that had a say in it.
    file: Path | None = None

    def given(self, plugin: str, record: type | None) -> dict[str, Given]:
        names = {
            variable(plugin, key): key for key in (attrs.fields_dict(record) if record else ())
        }
        from_variables = {
            key: Given(text, name)
            for name, key in names.items()
            if (text := self.variables.get(name, "").strip())
        }
        return {
            **self.from_file.get(plugin, {}),
            **from_variables,
            **self.from_options.get(plugin, {}),
        }


def variable(plugin: str, key: str) -> str:
    return re.sub(r"\W", "_", f"COACH_{plugin}_{key}").upper()


def choose(
    target: str, only: Sequence[str], without: Sequence[str], assignments: Sequence[str]
) -> Choice:
    """The command line's choice, over that of the target's own file or else of ./coach.toml."""
    path, table = _table_for(target)
    listed = {key: _names(path, key, table.get(key, [])) for key in ("plugins", "without")}
    only = only or [name for name in listed["plugins"] if name not in without]
    without = [*without, *(name for name in listed["without"] if name not in only)]
    settings = table.get("settings", {})
    if not isinstance(settings, dict) or not all(type(each) is dict for each in settings.values()):
        raise CoachError(f"{path}: each plugin's settings go in a table, [settings.PLUGIN]")
    from_file = {
        plugin: {
            key.replace("-", "_"): Given(value, f"{path}: settings.{plugin}.{key}")
            for key, value in values.items()
        }
        for plugin, values in settings.items()
    }
    from_options: dict[str, dict[str, Given]] = {}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        plugin, _, key = name.rpartition(".")
        if not (plugin and key and equals):
            raise CoachError("--set takes PLUGIN.SETTING=VALUE")
        from_options.setdefault(plugin, {})[key.replace("-", "_")] = Given(text, f"--set {name}")
    has_a_say = any(table.get(key) for key in _KEYS)
    return Choice(only, without, from_file, from_options, os.environ, path if has_a_say else None)


def _table_for(target: str) -> tuple[Path, Mapping[str, Any]]:
    if target.endswith(".toml"):
        return Path(target), read_toml(Path(target))
    path = Path(FILE_NAME)
    table = read_toml(path) if path.is_file() else {}
    if table.keys() & _SERVER_KEYS:
        return path, {}
    for key in table:
        if key not in _KEYS:
            raise CoachError(f"{path}: unknown key {key!r}; {suggestion(key, _KEYS)}")
    return path, table


def _names(path: Path, key: str, value: object) -> list[str]:
    items: list[Any] = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise CoachError(f'{path}: `{key}` must be a list of names, such as ["a", "b"]')
    return [name.strip() for item in items for name in item.split(",") if name.strip()]


def make_settings(plugin: str, record: type | None, given: Mapping[str, Given]) -> Any:
    """An instance of the plugin's attrs class. Raises CoachError at the first mistake."""
    known = attrs.fields_dict(attrs.resolve_types(record)) if record else {}
    values = {}
    for key, each in given.items():
        if key not in known:
            hint = suggestion(key, known) if known else "it takes none"
            raise CoachError(f"{each.place}: the plugin {plugin!r} has no such setting; {hint}")
        try:
            wanted: Any = known[key].type
            values[known[key].alias] = json_converter().structure(
                _typed(each.value, wanted), wanted
            )
        except Exception as error:
            raise CoachError(f"{each.place}: {_innermost(error)}") from None
    for key, attribute in known.items():
        if attribute.default is attrs.NOTHING and key not in given:
            raise CoachError(
                f"the plugin {plugin!r} needs {variable(plugin, key)} or --set {plugin}.{key}=VALUE"
            )
    try:
        return record(**values) if record else None
    except Exception as error:
        # attrs's own validators add the attribute and the value to their message.
        why = error.args[0] if error.args else repr(error)
        raise CoachError(f"the settings of the plugin {plugin!r}: {why}") from None


def _innermost(error: BaseException) -> BaseException:
    return _innermost(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _typed(value: Any, wanted: Any) -> Any:
    """Options and variables are always text; the field's type says what the text means."""
    if get_origin(wanted) in (list, tuple, Sequence):
        items = [part.strip() for part in value.split(",")] if isinstance(value, str) else value
        items = items if isinstance(items, list) else [items]
        return [_typed(item, get_args(wanted)[0]) for item in items if item != ""]
    parts = [part if isinstance(part, type) else type(part) for part in get_args(wanted)]
    if isinstance(value, str) and {bool, int, float}.intersection(parts or [wanted]):
        with suppress(ValueError):
            return int(value)
        with suppress(ValueError):
            return float(value)
        return {"true": True, "false": False}.get(value.lower(), value)
    return value
