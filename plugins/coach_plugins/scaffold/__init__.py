"""Writes a new plugin's package from the templates of its kind."""

import os
import re
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from coverage_coach import INTERFACE, CoachError

_TEMPLATES = Path(__file__).with_name("templates")
_GROUP = "coverage_coach."
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*")
_LONGEST_NAME = 60
#: What the entry point names inside the module, for the kinds that are no module of hooks.
_OBJECTS = {
    "target": ":Server",
    "protocol": ":Protocol",
    "reader": ":Reader",
    "exporter": ":export",
}


def write_package(kind: str, folder: Path) -> None:
    """The plugin gets the folder's name. Only an empty folder may be there already."""
    name = folder.name
    if len(name) > _LONGEST_NAME or not _NAME.fullmatch(name):
        raise CoachError(
            f"{name!r:.80} cannot name a plugin: use up to {_LONGEST_NAME} letters and digits, "
            "a letter first, with - or _ between words"
        )
    if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
        raise CoachError(f"{folder} exists already, and is left as it is")
    package = "coach_" + name.lower().replace("-", "_").removeprefix("coach_")
    groups = {each.group for each in entry_points(name=name)} - {f"{_GROUP}command"}
    if any(group.startswith(_GROUP) for group in groups) or find_spec(package):
        raise CoachError(f"an installed plugin or package has the name {name!r}; choose another")
    for path, text in _files(kind, name, package).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        with (folder / path).open("x", encoding="utf-8") as file:
            file.write(text)


def _files(kind: str, name: str, package: str) -> dict[str, str]:
    templates = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"{package}/__init__.py": f"{kind}/plugin.py",
        f"tests/test_{package}.py": f"{kind}/test.py",
    }
    if kind == "target":
        templates[f"{package}/server/server.c"] = "target/server.c"
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES), undefined=StrictUndefined, keep_trailing_newline=True
    )
    environment.globals.update(
        kind=kind,
        name=name,
        package=package,
        entry=package + _OBJECTS.get(kind, ""),
        interface=INTERFACE,
        protocol=min(entry_points(group=f"{_GROUP}protocol").names, default=""),
    )
    return {
        path: environment.get_template(f"{template}.jinja").render()
        for path, template in templates.items()
    }
