"""The hook plugins of one run. Each call is watched and checked, and a broken plugin set aside."""

import ctypes
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any

import attrs
import pluggy
import structlog

from coverage_coach.composing.choice import Choice, make_settings
from coverage_coach.composing.contributions import CHECKS, CandidateCheck, Offered, checked_scenario
from coverage_coach.composing.installed import (
    HOOK_KINDS,
    PLUGIN_FAILURES,
    Installed,
    Nonsense,
    cause,
    installed,
)
from coverage_coach.composing.watchdog import Hung, patience, watched
from coverage_coach.errors import CoachError
from coverage_coach.interfaces import hooks
from coverage_coach.interfaces.bench import Bench, Candidate, Candidates
from coverage_coach.model.execution import Ending, Execution
from coverage_coach.model.records import Intervention

log = structlog.get_logger()

#: Hooks that read a whole corpus or program get this many times the usual patience.
_SLOW = {
    "coach_import": 60,
    "coach_review": 6,
    "coach_select": 6,
    "coach_exclude": 6,
    "coach_finish": 12,
}
#: These read what the user gave, so a CoachError from them is the user's to put right.
_MAY_REFUSE = ("coach_start", "coach_import", "coach_select", "coach_exclude", "coach_finish")
#: A generator that never ends is stopped by these before it fills the memory.
_MOST_FOR_A_GUARD, _MOST_OTHERWISE = 10_000, 5_000_000
#: In completed attempts. It wastes seconds, where an exception wastes nothing.
_COST_OF_A_HANG = 100
NAME_BYTES = 256


def _manager() -> pluggy.PluginManager:
    manager = pluggy.PluginManager(hooks.PROJECT)
    manager.add_hookspecs(hooks)
    return manager


def _check_hooks(plugin: object, name: str) -> None:
    """A manager of its own finds misspelt hooks without spoiling the real one."""
    trial = _manager()
    trial.register(plugin, name)
    trial.check_pending()
    if not (callers := trial.get_hookcallers(plugin)):
        raise Nonsense("it has no hook; mark each with @hookimpl")
    if any(each.wrapper or each.hookwrapper for hook in callers for each in hook.get_hookimpls()):
        raise Nonsense("hook wrappers are not supported")
    if (record := getattr(plugin, "SETTINGS", None)) and not attrs.has(record):
        raise Nonsense("its SETTINGS is no attrs class")


def warn(name: str, problem: str) -> None:
    log.warning(f"the plugin {name!r} is set aside: {problem}")


class PluginSet:
    def __init__(self, choice: Choice, announce: Callable[[str, str], None] = warn) -> None:
        self._choice = choice
        self._patience = patience()
        self._manager = _manager()
        #: One package may give one name to plugins of several kinds, so pluggy's names are longer.
        self._names: dict[str, str] = {}
        self._implementations: dict[str, list[tuple[str, pluggy.HookImpl]]] = {}
        self._candidate_checks = defaultdict[str, CandidateCheck](CandidateCheck)
        #: For each builder: its attempts that went well, less those in which it failed.
        self._credit = Counter[str]()
        self.settings: dict[str, Any] = {}
        #: Why each plugin was set aside.
        self.problems: dict[str, str] = {}
        #: Each is told a plugin's name and problem as it is set aside.
        self.listeners = [announce]
        #: The name of the plugin that is running. A worker's is in shared memory, so that the
        #: coordinator can tell which one it died in.
        self.running: Any = ctypes.create_string_buffer(NAME_BYTES)

    def add_installed(self, built_in_only: bool) -> None:
        only = self._choice.only
        for kind in HOOK_KINDS:
            plugins = [each for each in installed(kind) if each.built_in or not built_in_only]
            for plugin in [each for each in plugins if each.name in only] or plugins:
                if plugin.name not in self._choice.without:
                    self.add(plugin)

    def add(self, found: Installed) -> None:
        name, asked_for = found.name, found.name in self._choice.only
        try:
            if asked_for and found.clash:
                raise CoachError(found.clash)
            plugin = found.load()
            _check_hooks(plugin, name)
        except PLUGIN_FAILURES as error:
            why = str(error) if isinstance(error, pluggy.PluginValidationError) else cause(error)
            self.set_aside(name if asked_for else label(found), " ".join(why.split()))
            return
        record, opt_in = getattr(plugin, "SETTINGS", None), getattr(plugin, "OPT_IN", False)
        given = self._choice.given(name, record)
        if self._manager.is_registered(plugin) or name in self.problems:
            return
        if opt_in and not asked_for and opt_in not in given:
            return
        if record or not self._has_sibling(found):
            try:
                self.settings[name] = make_settings(name, record, given)
            except CoachError as error:
                if given or asked_for:
                    raise
                self.set_aside(name, str(error))
                return
        self._names[key := f"{found.kind} {name}"] = name
        self._manager.register(plugin, key)
        self._implementations.clear()

    @staticmethod
    def _has_sibling(found: Installed) -> bool:
        """Whether another module of its package has its name, and may take its settings."""
        return any(
            (each.name, each.distribution) == (found.name, found.distribution)
            and each.entry.value != found.entry.value
            for each in installed(*HOOK_KINDS)
        )

    def is_active(self, plugin: Installed) -> bool:
        return label(plugin) not in self.problems and plugin.name in self._names.values()

    def set_aside(self, name: str, problem: str) -> None:
        """Go on without a plugin that is broken, unless the user asked for it by name."""
        if name in self.problems:
            return
        self.problems[name] = problem
        self._implementations.clear()
        if name in self._choice.only and self.listeners:
            raise CoachError(f"cannot use the plugin {name!r}: {problem}")
        for listener in self.listeners:
            listener(name, problem)

    def adopt(self, problems: Mapping[str, str]) -> None:
        """Set aside what another process has."""
        for name, problem in problems.items():
            self.set_aside(name, problem)

    def leave_reports_to_coordinator(self) -> None:
        """For a worker, which sends `problems` back with each result."""
        self.listeners = []

    def _call(self, name: str, seconds: float, function: Any, *arguments: Any) -> Any:
        self.running.value = name.encode()[:NAME_BYTES]
        try:
            return watched(seconds, function, *arguments)
        finally:
            self.running.value = b""

    def _calls(self, hook: str, offered: Offered) -> Iterator[tuple[str, Any, list[Any]]]:
        """pluggy's own call would hide which plugin gave what, and lose all when one raises."""
        if (found := self._implementations.get(hook)) is None:
            ordered = reversed(getattr(self._manager.hook, hook).get_hookimpls())
            named = ((self._names[each.plugin_name], each) for each in ordered)
            found = self._implementations[hook] = [n for n in named if n[0] not in self.problems]
        for name, each in found:
            arguments = [
                self.settings.get(name) if wanted == "own_settings" else offered[wanted]
                for wanted in each.argnames
            ]
            yield name, each.function, arguments

    def answers(self, hook: str, **offered: Any) -> Iterator[tuple[str, list[Any]]]:
        """The name and the items of each plugin that answers with anything but None."""
        seconds = self._patience * _SLOW.get(hook, 1)
        if "deadline" in offered:
            seconds += max(0, offered["deadline"] - time.monotonic())
        for name, function, arguments in self._calls(hook, offered):
            try:
                items = self._call(name, seconds, _gather, hook, function, arguments, offered)
            except PLUGIN_FAILURES as error:
                if isinstance(error, CoachError) and hook in _MAY_REFUSE:
                    raise
                self.set_aside(name, f"{hook}: {cause(error)}")
            else:
                if items is not None:
                    yield name, items

    def offers(self, intervention: Intervention, bench: Bench) -> list[tuple[str, Candidates]]:
        """The name and the candidates of each builder that serves the intervention."""
        found, seconds = [], self._patience + intervention.seconds
        offered = {"intervention": intervention, "bench": bench}
        for name, function, arguments in self._calls("coach_build", offered):
            try:
                if (candidates := self._call(name, seconds, function, *arguments)) is not None:
                    found.append((name, self._guarded(name, iter(candidates), bench, seconds)))
            except PLUGIN_FAILURES as error:
                self._builder_failed(name, error)
        return found

    def _guarded(self, name: str, source: Any, bench: Bench, seconds: float) -> Candidates:
        check, grammar = self._candidate_checks[name], bench.subject.grammar
        send = getattr(source, "send", lambda _: next(source))

        def advance(execution: Execution | None) -> Candidate:
            return check(send(execution), grammar)

        try:
            try:
                execution = None
                while True:
                    candidate = self._call(name, seconds, advance, execution)
                    execution = yield candidate
                    if execution and execution.ending is Ending.TOOL_FAILED:
                        checked_scenario(candidate.scenario, grammar)
            finally:
                self._call(name, seconds, getattr(source, "close", lambda: None))
        except StopIteration, GeneratorExit:
            self._credit[name] += 1
        except CoachError:
            raise  # The builder's own way of saying that this one attempt has failed.
        except PLUGIN_FAILURES as error:
            self._builder_failed(name, error)
            raise CoachError(cause(error)) from None

    def _builder_failed(self, name: str, error: BaseException) -> None:
        """Builders work at random, so one that mostly works is forgiven a rare failure."""
        self._credit[name] -= _COST_OF_A_HANG if isinstance(error, Hung) else 1
        if self._credit[name] < 0 or name in self._choice.only:
            self.set_aside(name, f"coach_build: {cause(error)}")


def label(plugin: Installed) -> str:
    """Its name among the problems. The loser of a clash must not take the winner with it."""
    lost = not plugin.built_in and plugin.clash
    return f"{plugin.name} from {plugin.distribution}" if lost else plugin.name


def _gather(hook: str, function: Any, arguments: list[Any], offered: Offered) -> list[Any] | None:
    given = function(*arguments)
    if given is None or (check := CHECKS.get(hook)) is None:
        return None
    if isinstance(given, str | bytes) or not hasattr(given, "__iter__"):
        raise Nonsense(f"it returned one {type(given).__name__}; yield items, or return a list")
    most = _MOST_OTHERWISE if hook in _SLOW else _MOST_FOR_A_GUARD
    items = [check(item, offered) for item in islice(given, most + 1)]
    if len(items) > most:
        raise Nonsense(f"it gave more than {most:,} items")
    return items
