"""The plugins that are installed, and loading one of them."""

import inspect
import traceback
from contextlib import suppress
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

from attrs import field, frozen
from stevedore.extension import ExtensionManager

from coverage_coach.composing.watchdog import Hung, patience, watched
from coverage_coach.errors import CoachError
from coverage_coach.interfaces.hooks import INTERFACE, PROJECT

DRIVER_KINDS = ("target", "protocol", "reader", "analyser", "executor")
HOOK_KINDS = ("importer", "scope", "classifier", "planner", "builder", "observer")
KINDS = (*DRIVER_KINDS, *HOOK_KINDS, "exporter")
#: No run chooses among these: they are loaded when the command line asks for them.
ASKED_FOR_KINDS = ("pool", "command")

#: Whatever a plugin's code may end with, short of the user's Ctrl-C.
PLUGIN_FAILURES = (Exception, SystemExit, Hung)

_OWN_DISTRIBUTION = "coverage-coach"
_CORE = Path(__file__).parents[1]


class Nonsense(Exception):
    """A plugin gave what the interface does not allow."""


def cause(error: BaseException) -> str:
    """What went wrong in a plugin, in one line."""
    if isinstance(error, CoachError | Nonsense):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [each for each in frames if not Path(each.filename).is_relative_to(_CORE)]
    theirs = [each for each in theirs if not each.filename.startswith("<")]
    place = f" at {Path(theirs[-1].filename).name}:{theirs[-1].lineno}" if theirs else ""
    if isinstance(error, Hung):
        return f"it hung{place}"
    return " ".join(f"{type(error).__name__}{place}: {error}".split())[:300]


class _Loader(ExtensionManager[Any]):
    """For one entry point. stevedore's disk cache can miss one that was installed a moment ago."""

    def __init__(self, entry: EntryPoint) -> None:
        self._entry = entry
        super().__init__(entry.group, on_load_failure_callback=self._fail)

    def list_entry_points(self) -> list[EntryPoint]:
        return [self._entry]

    @staticmethod
    def _fail(_manager: object, _entry: EntryPoint, error: BaseException) -> None:
        raise error


@frozen
class Installed:
    kind: str
    name: str
    distribution: str
    version: str
    entry: EntryPoint = field(eq=False)

    @property
    def built_in(self) -> bool:
        return self.distribution == _OWN_DISTRIBUTION

    @property
    def clash(self) -> str:
        """Says who else claims its name, if anyone. `--plugins` does not tell hook kinds apart."""
        kinds = HOOK_KINDS if self.kind in HOOK_KINDS else (self.kind,)
        owners = {each.distribution for each in installed(*kinds) if each.name == self.name}
        if len(owners) == 1:
            return ""
        return f"the packages {' and '.join(sorted(owners))} clash over the name {self.name!r}"

    def load(self) -> Any:
        """Raises CoachError with the reason. In a clash, only a built-in keeps its name."""
        if not self.built_in and self.clash:
            raise CoachError(self.clash)
        plugin, problem = _imported(self, patience())
        if problem:
            raise CoachError(f"it does not load: {problem}")
        wanted = getattr(inspect.getmodule(plugin), "COACH_INTERFACE", INTERFACE)
        if (wanted := getattr(plugin, "COACH_INTERFACE", wanted)) != INTERFACE:
            raise CoachError(f"it needs interface version {wanted!r}, and this is {INTERFACE}")
        return plugin


@cache
def _imported(plugin: Installed, seconds: float) -> tuple[Any, str]:
    """Failures are remembered too, so that a module hangs only once."""
    try:
        return watched(seconds, _Loader, plugin.entry)[plugin.name].plugin, ""
    except PLUGIN_FAILURES as error:
        return None, cause(error)


@cache
def _everything() -> list[Installed]:
    found, about = entry_points(), {}
    plugins = []
    for kind in (*KINDS, *ASKED_FOR_KINDS):
        for entry in sorted(found.select(group=f"{PROJECT}.{kind}"), key=lambda entry: entry.name):
            # Each look at a distribution's name parses its metadata again.
            if entry.dist and entry.dist not in about:
                about[entry.dist] = entry.dist.name, entry.dist.version
            origin = about[entry.dist] if entry.dist else ("", "")
            plugins.append(Installed(kind, entry.name, *origin, entry))
    return plugins


def installed(*kinds: str) -> list[Installed]:
    return [plugin for plugin in _everything() if plugin.kind in kinds]


def load_hook_plugins() -> None:
    """For the classes that they define."""
    for plugin in installed(*HOOK_KINDS):
        with suppress(CoachError):
            plugin.load()


def rescan() -> None:
    """Look again, after a change to `sys.path`."""
    _everything.cache_clear()
    _imported.cache_clear()


def load(kind: str, name: str, asked_for: bool = False) -> Any:
    """A plugin that the caller cannot do without. One that the user named must be unambiguous."""
    named = [plugin for plugin in installed(kind) if plugin.name == name]
    if not named:
        names = ", ".join(plugin.name for plugin in installed(kind))
        raise CoachError(f"unknown {kind} {name!r}; installed: {names or 'none'}")
    plugin = max(named, key=lambda each: each.built_in)
    try:
        if asked_for and plugin.clash:
            raise CoachError(plugin.clash)
        return plugin.load()
    except CoachError as error:
        raise CoachError(f"cannot use the {kind} {name!r}: {error}") from None
