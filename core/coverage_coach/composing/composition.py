"""Puts together the plugins that one run uses."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import attrs
from attrs import evolve, frozen

from coverage_coach.composing.choice import Choice, choose, make_settings
from coverage_coach.composing.installed import (
    ASKED_FOR_KINDS,
    DRIVER_KINDS,
    HOOK_KINDS,
    KINDS,
    Installed,
    Nonsense,
    cause,
    installed,
    load,
)
from coverage_coach.composing.plugin_set import PluginSet, label, warn
from coverage_coach.errors import CoachError
from coverage_coach.interfaces.drivers import Build, Executor, Subject, Target
from coverage_coach.interfaces.grammar import Grammar
from coverage_coach.model.program import Program
from coverage_coach.model.serial import suggestion
from coverage_coach.storage.reader import CampaignReader

#: The entry-point group `coverage_coach.exporter`. It returns what to tell the user.
Exporter = Callable[[CampaignReader, Path], str]


@frozen
class PluginInfo:
    name: str
    kind: str
    active: bool
    distribution: str
    version: str
    #: Why it could not be used, if so.
    problem: str = ""


@frozen
class Request:
    """What the command line says of plugins."""

    only: Sequence[str] = ()
    without: Sequence[str] = ()
    #: Each reads PLUGIN.SETTING=VALUE.
    assignments: Sequence[str] = ()


@contextmanager
def _blaming(kind: str, name: str) -> Iterator[None]:
    """For a plugin that nothing can go on without."""
    try:
        yield
    except CoachError, OSError:
        raise
    except Exception as error:
        raise CoachError(f"the {kind} {name!r} failed: {cause(error)}") from error


def _target_class(name: str, asked_for: bool) -> type[Target]:
    found = load("target", name, asked_for)
    if not (isinstance(found, type) and issubclass(found, Target)):
        raise CoachError(f"cannot use the target {name!r}: it is no subclass of Target")
    return found


def _choose_target(argument: str) -> tuple[str, Target]:
    """The plugin that serves a TARGET argument, and its target."""
    names = [plugin.name for plugin in installed("target")]
    if argument not in names:
        prefix = argument.partition("@")[0]
        for name in [prefix] if prefix in names else names:
            try:
                adapter = _target_class(name, asked_for=name == prefix)
            except CoachError:
                if name == prefix:
                    raise
                continue  # One adapter that does not load must not hide the others.
            with _blaming("target", name):
                if target := adapter.claim(argument):
                    return name, target
    with _blaming("target", argument):
        return argument, _target_class(argument, asked_for=True)()


class Composition:
    """The plugins of one run.

    With a `request`, coach.toml and variables have their say too. Without one, its hook plugins
    are the built-ins, so that a campaign opens whatever has become of those that its runs chose.
    """

    def __init__(
        self,
        target: str,
        request: Request | None = None,
        announce: Callable[[str, str], None] = warn,
    ) -> None:
        plugin, self.target = _choose_target(target)
        #: The TARGET argument that means this target in any working folder.
        self.argument = self.target.argument or target
        with _blaming("target", plugin):
            self._drivers: dict[str, Any] = {"target": plugin} | {
                kind: getattr(self.target, kind) for kind in DRIVER_KINDS[1:]
            }
        self.choice = Choice()
        if request:
            self.choice = choose(self.argument, request.only, request.without, request.assignments)
        self._check_choice()
        if self._drivers["analyser"] in self.choice.without:
            self._drivers["analyser"] = None
        self.plugins = PluginSet(self.choice, announce)
        self.plugins.add_installed(built_in_only=request is None)
        for each in installed(*DRIVER_KINDS):
            if self._drivers[each.kind] == each.name and not each.built_in and each.clash:
                self.plugins.set_aside(label(each), each.clash)

    def _check_choice(self) -> None:
        choice = self.choice
        known = {plugin.name for plugin in installed(*KINDS)}
        with_hooks = {plugin.name for plugin in installed(*HOOK_KINDS)}
        for name in (*choice.only, *choice.without, *choice.from_file, *choice.from_options):
            if name not in known:
                raise CoachError(f"unknown plugin {name!r}; {suggestion(name, known)}")
            if name in choice.only and name in choice.without:
                raise CoachError(f"the plugin {name!r} is in both --plugins and --without")
            if name not in with_hooks:
                make_settings(name, None, choice.given(name, None))
        for kind, name in self._drivers.items():
            if name in choice.without and kind != "analyser":
                raise CoachError(f"cannot run without {name!r}: it is this target's {kind}")

    def collect[T](self, hook: str, wanted: type[T], **offered: object) -> list[tuple[str, T]]:
        """All that the plugins give for `hook`, each with the name of its giver."""
        answers = self.plugins.answers(hook, **offered)
        return [(name, item) for name, items in answers for item in items]

    def recorded_settings(self) -> tuple[str, ...]:
        """The settings in force, less those that a plugin marks as secret with `repr=False`."""
        return tuple(
            f"{name}.{each.name}={getattr(record, each.name)}"
            for name, record in self.plugins.settings.items()
            if record is not None
            for each in attrs.fields(type(record))
            if each.repr
        )

    @property
    def grammar(self) -> Grammar:
        with _blaming("protocol", self._drivers["protocol"]):
            grammar: Grammar = load("protocol", self._drivers["protocol"])()
            return grammar.speaking(self.target.dialects) if self.target.dialects else grammar

    @property
    def executor(self) -> type[Executor]:
        executor: type[Executor] = load("executor", self._drivers["executor"])
        return executor

    def subject(
        self, source: Path | None, build_arguments: Sequence[str], analyse: bool = True
    ) -> Subject:
        """Build the target and model it. Both are cached."""
        with _blaming("target", self._drivers["target"]):
            build = _a(Build, self.target.build(source, build_arguments))
        with _blaming("reader", self._drivers["reader"]):
            reader = load("reader", self._drivers["reader"])()
            program = _a(Program, reader.program(build))
        if analyse:
            program = self._analysed(build, program)
        return Subject(self.target, self.grammar, reader, build, program)

    def _analysed(self, build: Build, program: Program) -> Program:
        # A target may withdraw its analyser once the build has shown what the code is.
        name = self.target.analyser and self._drivers["analyser"]
        self._drivers["analyser"] = None
        if name:
            try:
                analyser = load("analyser", name)()
                program = _a(Program, analyser.analyse(build, program, self.target.roots))
                self._drivers["analyser"] = name
            except Exception as error:
                why = f"it cannot read this code, so diagnosis rests on probes: {cause(error)}"
                self.plugins.set_aside(name, why)
        return program

    def describe(self) -> list[PluginInfo]:
        return [self._describe(plugin) for plugin in installed(*DRIVER_KINDS, *HOOK_KINDS)]

    def _describe(self, plugin: Installed) -> PluginInfo:
        problem = self.plugins.problems.get(label(plugin), "")
        if plugin.kind in HOOK_KINDS:
            active = self.plugins.is_active(plugin)
        else:
            active = self._drivers[plugin.kind] == plugin.name and not problem
        return _info(plugin, active, problem)


def _a[T](wanted: type[T], value: object) -> T:
    if not isinstance(value, wanted):
        raise Nonsense(f"it gave a {type(value).__name__} in place of a {wanted.__name__}")
    return value


def _info(plugin: Installed, active: bool, problem: str = "") -> PluginInfo:
    return PluginInfo(
        plugin.name, plugin.kind, active, plugin.distribution, plugin.version, problem
    )


def load_exporter(name: str) -> Exporter:
    exporter: Exporter = load("exporter", name, asked_for=True)

    def export(campaign: CampaignReader, destination: Path) -> str:
        with _blaming("exporter", name):
            return exporter(campaign, destination)

    return export


def describe_plugins(target: str | None, request: Request) -> list[PluginInfo]:
    """Without a target, a plugin is active if a run of any installed target would use it."""
    views, refusals = [], []
    for name in [target] if target else [plugin.name for plugin in installed("target")]:
        try:
            views.append(Composition(name, request, lambda *_: None).describe())
        except CoachError as error:
            refusals.append(error)
    if refusals and not views:
        raise refusals[-1]
    found = [max(same, key=lambda plugin: plugin.active) for same in zip(*views, strict=True)]
    # Only --cluster makes use of a pool.
    found += [_info(each, each.kind != "pool") for each in installed("exporter", *ASKED_FOR_KINDS)]
    return [_tried(*pair) for pair in zip(installed(*KINDS, *ASKED_FOR_KINDS), found, strict=True)]


def _tried(plugin: Installed, info: PluginInfo) -> PluginInfo:
    """A run loads only the drivers that it needs, but the list should show any that is broken."""
    if not (plugin.built_in or info.problem or plugin.kind in HOOK_KINDS):
        try:
            plugin.load()
        except CoachError as error:
            return evolve(info, active=False, problem=str(error))
    return info
