"""Finds plugins through entry points and puts together those that one run uses."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, TypeVar

import pluggy
import structlog
from attrs import frozen
from stevedore.named import NamedExtensionManager

from coverage_coach import hooks
from coverage_coach.drivers import Analyser, Build, Executor, Subject, Target
from coverage_coach.errors import CoachError
from coverage_coach.grammar import Grammar
from coverage_coach.program import Program
from coverage_coach.reader import CampaignReader

log = structlog.get_logger()
T = TypeVar("T")
#: The entry-point group `coverage_coach.exporter`. It returns what to tell the user.
Exporter = Callable[[CampaignReader, Path], str]

DRIVER_KINDS = ("target", "protocol", "reader", "analyser", "executor")
HOOK_KINDS = ("importer", "scope", "classifier", "planner", "builder", "observer")


@frozen
class PluginInfo:
    name: str
    kind: str
    active: bool
    distribution: str
    version: str
    #: Why it could not be used, if so.
    problem: str = ""


_entry_points = cache(entry_points)


def _installed(kind: str) -> list[EntryPoint]:
    found = _entry_points().select(group=f"{hooks.PROJECT}.{kind}")
    return sorted(found, key=lambda entry: entry.name)


class _Loader(NamedExtensionManager[Any]):
    def list_entry_points(self) -> list[EntryPoint]:
        # stevedore's disk cache can miss a plugin that was installed a moment ago.
        return _installed(self.namespace.removeprefix(f"{hooks.PROJECT}."))


def _load(kind: str, name: str) -> Any:
    def refuse(_manager: object, _entry: EntryPoint, error: BaseException) -> None:
        raise CoachError(f"the {kind} plugin {name!r} does not load: {error}")

    names = [entry.name for entry in _installed(kind)]
    if name not in names:
        raise CoachError(f"unknown {kind} {name!r}; installed: {', '.join(names) or 'none'}")
    if names.count(name) > 1:
        raise CoachError(f"more than one installed package has a {kind} named {name!r}")
    return _Loader(f"{hooks.PROJECT}.{kind}", [name], on_load_failure_callback=refuse)[name].plugin


def _choose_target(argument: str) -> tuple[str, Target]:
    """The plugin that serves a TARGET argument, and its target. See `Target` for claims."""
    names = [entry.name for entry in _installed("target")]
    if argument not in names:
        prefix = argument.partition("@")[0]
        for name in [prefix] if prefix in names else names:
            try:
                claim = getattr(_load("target", name), "claim", None)
            except CoachError:
                continue  # One adapter that does not load must not hide the others.
            if claim and (target := claim(argument)):
                return name, target
    return argument, _load("target", argument)()


class Composition:
    """The plugins of one run.

    `only` narrows each kind of plugin that it mentions, and leaves the other kinds whole. A plugin
    with a true `OPT_IN` attribute is active only when named there.
    """

    def __init__(self, target: str, only: Sequence[str] = (), without: Sequence[str] = ()) -> None:
        plugin, self.target = _choose_target(target)
        #: The TARGET argument that means this target in any working folder.
        self.argument: str = getattr(self.target, "argument", target)
        self._drivers = {"target": plugin} | {
            kind: getattr(self.target, kind) for kind in DRIVER_KINDS[1:]
        }
        only = only or [name for name in getattr(self.target, "plugins", ()) if name not in without]
        without = [*without, *(n for n in getattr(self.target, "without", ()) if n not in only)]
        self._check_choice(only, without)
        if self._drivers["analyser"] in without:
            self._drivers["analyser"] = None
        self._problems: dict[str, str] = {}
        self._manager = pluggy.PluginManager(hooks.PROJECT)
        self._manager.add_hookspecs(hooks)
        for kind in HOOK_KINDS:
            names = [entry.name for entry in _installed(kind)]
            chosen = [name for name in names if name in only]
            for name in chosen or names:
                if name not in without:
                    self._register(kind, name, asked_for=name in only)

    def _check_choice(self, only: Sequence[str], without: Sequence[str]) -> None:
        known = {entry.name for kind in DRIVER_KINDS + HOOK_KINDS for entry in _installed(kind)}
        for name in (*only, *without):
            if name not in known:
                raise CoachError(f"unknown plugin {name!r}; `coach plugins` lists those installed")
            if name in only and name in without:
                raise CoachError(f"the plugin {name!r} is in both --plugins and --without")
        for kind, name in self._drivers.items():
            if name in without and kind != "analyser":
                raise CoachError(f"cannot run without {name!r}: it is this target's {kind}")

    def _register(self, kind: str, name: str, asked_for: bool) -> None:
        if self._manager.has_plugin(name):
            return
        try:
            plugin = _load(kind, name)
            if asked_for or not getattr(plugin, "OPT_IN", False):
                # A manager of its own finds misspelt hooks without spoiling the real one.
                trial = pluggy.PluginManager(hooks.PROJECT)
                trial.add_hookspecs(hooks)
                trial.register(plugin, name)
                trial.check_pending()
                self._manager.register(plugin, name)
        except (CoachError, pluggy.PluginValidationError) as error:
            if asked_for:
                raise CoachError(str(error)) from None
            self.set_aside(name, str(error))

    def set_aside(self, name: str, problem: str) -> None:
        """Go on without a plugin that is broken."""
        self._problems[name] = problem
        if self._manager.has_plugin(name):
            self._manager.unregister(name=name)
        log.warning("plugin set aside", plugin=name, problem=problem)

    def implementations(
        self, hook: str, **offered: object
    ) -> Iterator[tuple[str, Callable[[], Any]]]:
        """Each plugin's name, and its implementation of `hook` ready to call.

        pluggy's own call would hide which plugin gave what, and lose all when one raises.
        """
        for found in reversed(getattr(self._manager.hook, hook).get_hookimpls()):
            arguments = [offered[name] for name in found.argnames]
            yield found.plugin_name, partial(found.function, *arguments)

    def collect(self, hook: str, wanted: type[T], **offered: object) -> list[tuple[str, T]]:
        """All that the plugins give for `hook`, each with the name of its giver."""
        results: list[tuple[str, T]] = []
        for name, call in self.implementations(hook, **offered):
            try:
                given = list(call() or ())
                for item in given:
                    if not isinstance(item, wanted):
                        raise TypeError(f"it gave {item!r:.60}, which is no {wanted.__name__}")
            except CoachError:
                raise
            except Exception as error:
                self.set_aside(name, f"{hook} failed: {type(error).__name__}: {error}")
            else:
                results += [(name, item) for item in given]
        return results

    @property
    def grammar(self) -> Grammar:
        grammar: Grammar = _load("protocol", self._drivers["protocol"])()
        if dialects := getattr(self.target, "dialects", ()):
            grammar = grammar.speaking(dialects)
        return grammar

    @property
    def executor(self) -> type[Executor]:
        executor: type[Executor] = _load("executor", self._drivers["executor"])
        return executor

    def subject(
        self, source: Path | None, build_arguments: Sequence[str], analyse: bool = True
    ) -> Subject:
        """Build the target and model it. Both are cached."""
        build = self.target.build(source, build_arguments)
        reader = _load("reader", self._drivers["reader"])()
        program = reader.program(build)
        if analyse:
            program = self._analysed(build, program)
        return Subject(self.target, self.grammar, reader, build, program)

    def _analysed(self, build: Build, program: Program) -> Program:
        # A target may withdraw its analyser once the build has shown what the code is.
        if not (name := self.target.analyser and self._drivers["analyser"]):
            self._drivers["analyser"] = None
            return program
        analyser: Analyser = _load("analyser", name)()
        try:
            return analyser.analyse(build, program, self.target.roots)
        except Exception as error:
            self._drivers["analyser"] = None
            self.set_aside(name, f"it cannot read this code, so diagnosis rests on probes: {error}")
            return program

    def describe(self) -> list[PluginInfo]:
        return [
            PluginInfo(
                entry.name,
                kind,
                self._drivers[kind] == entry.name
                if kind in DRIVER_KINDS
                else self._manager.has_plugin(entry.name),
                entry.dist.name if entry.dist else "",
                entry.dist.version if entry.dist else "",
                self._problems.get(entry.name, ""),
            )
            for kind in DRIVER_KINDS + HOOK_KINDS
            for entry in _installed(kind)
        ]


def load_exporter(name: str) -> Exporter:
    exporter: Exporter = _load("exporter", name)
    return exporter


def describe_plugins(
    target: str | None, only: Sequence[str] = (), without: Sequence[str] = ()
) -> list[PluginInfo]:
    """Without a target, a plugin is active if a run of any installed target would use it."""
    if target:
        return Composition(target, only, without).describe()
    views, refusal = [], None
    for entry in _installed("target"):
        try:
            views.append(Composition(entry.name, only, without).describe())
        except CoachError as error:
            refusal = error
    if refusal and not views:
        raise refusal
    return [max(same, key=lambda plugin: plugin.active) for same in zip(*views, strict=True)]
