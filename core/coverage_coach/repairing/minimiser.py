"""Makes a scenario simpler while a predicate holds.

Simpler means, in this order: fewer steps, a launch nearer to the baseline, plainer steps and
plainer messages. The baseline harness counts as the simplest there is, so the baseline's options
and a final half-close are never removed.
"""

from collections.abc import Callable, Iterator
from typing import Any

from attrs import evolve

from coverage_coach.interfaces.grammar import Grammar
from coverage_coach.model.scenario import (
    Accept,
    Close,
    ConnectionStep,
    File,
    Launch,
    Open,
    Reconfigure,
    Scenario,
    Send,
    Step,
    Wait,
)


def _replaced[T](items: tuple[T, ...], index: int, *new: T) -> tuple[T, ...]:
    return (*items[:index], *new, *items[index + 1 :])


class Minimiser:
    def __init__(self, grammar: Grammar, baseline: Launch) -> None:
        self._grammar = grammar
        self._baseline = baseline

    def minimise(
        self,
        scenario: Scenario,
        holds: Callable[[Scenario], bool],
        spent: Callable[[], bool] = lambda: False,
        parent: Scenario | None = None,
    ) -> Scenario:
        """Messages and files that come unchanged from `parent` are taken to be simple already."""
        best = scenario

        def attempt(candidate: Scenario) -> bool:
            nonlocal best
            if candidate == best or spent() or not holds(candidate):
                return False
            best = candidate
            return True

        def with_steps(steps: tuple[Step, ...]) -> bool:
            return attempt(Scenario(best.launch, steps))

        def with_launch(**changes: Any) -> bool:
            return attempt(Scenario(evolve(best.launch, **changes), best.steps))

        attempt(Scenario(self._baseline, best.steps))
        if best.launch != self._baseline:
            with_steps(())
        self._drop_connections(lambda: best.steps, with_steps)
        _drop_items(lambda: best.steps, with_steps, lambda step: _is_frame(step, best.steps))
        _drop_items(
            lambda: best.launch.options,
            lambda options: with_launch(options=options),
            self._baseline.options.__contains__,
        )
        with_launch(files=_named_files(best.launch))
        _drop_items(lambda: best.launch.files, lambda files: with_launch(files=files))
        _drop_items(lambda: best.launch.variables, lambda kept: with_launch(variables=kept))
        with_launch(arguments=self._baseline.arguments)
        with_launch(fault=None)

        inherited = {*parent.steps, *parent.launch.files} if parent else set()
        for index in reversed(range(len(best.steps))):
            while best.steps[index] not in inherited and any(
                with_steps(_replaced(best.steps, index, simpler))
                for simpler in self._simpler_steps(best.steps[index], spent)
            ):
                pass
        for index, file in enumerate(best.launch.files):
            if file not in inherited:
                _drop_lines(
                    file,
                    lambda new, at=index: with_launch(files=_replaced(best.launch.files, at, new)),  # type: ignore[misc]
                )
        return best

    @staticmethod
    def _drop_connections(
        steps: Callable[[], tuple[Step, ...]], accept: Callable[[tuple[Step, ...]], bool]
    ) -> None:
        names = {step.connection: 0 for step in steps() if isinstance(step, ConnectionStep)}
        if len(names) > 1:
            for name in reversed(names):
                accept(tuple(s for s in steps() if getattr(s, "connection", None) != name))

    def _simpler_steps(self, step: Step, spent: Callable[[], bool]) -> Iterator[Step]:
        match step:
            case Send():
                for times in dict.fromkeys((1, step.times // 2, step.times * 7 // 8)):
                    if 0 < times < step.times:
                        yield evolve(step, times=times)
                if step.split_at:
                    yield evolve(step, split_at=0)
                for message in self._grammar.simplifications(step.message):
                    if spent():
                        return
                    yield evolve(step, message=message)
            case Wait():
                yield from (Wait(short) for short in (2, 60, 3600) if short < step.seconds)
            case Reconfigure(options=options):
                for index in reversed(range(len(options))):
                    if options[index] not in self._baseline.options:
                        yield Reconfigure(_replaced(options, index))
            case Close(how="reset"):
                yield Close(step.connection)
            case Open(framing=framing):
                if step.listener:
                    yield evolve(step, listener=0)
                if framing and framing.frames:
                    yield evolve(step, framing=evolve(framing, frames=framing.frames[:-1]))


def _named_files(launch: Launch) -> tuple[File, ...]:
    """Those that an option or an argument may lead to."""
    words = " ".join((*(option.value for option in launch.options), *launch.arguments))
    return tuple(file for file in launch.files if file.name.partition("/")[0] in words)


def _is_frame(step: Step, steps: tuple[Step, ...]) -> bool:
    """Whether it only opens, or finally half-closes, a connection on which something is sent."""
    if not isinstance(step, Open | Accept | Close) or (
        type(step) is Close and step is not steps[-1]
    ):
        return False
    kinds = [type(s) for s in steps if getattr(s, "connection", None) == step.connection]
    return Send in kinds and (type(step) is Close or kinds.count(type(step)) == 1)


def _drop_items[T](
    current: Callable[[], tuple[T, ...]],
    accept: Callable[[tuple[T, ...]], bool],
    is_fixed: Callable[[T], bool] = lambda _: False,
) -> None:
    """Remove from the end backwards. Each success doubles the bite; a failure resets it."""
    end, bite = len(current()), 1
    while end > 0:
        items = current()
        start = max(0, end - bite)
        fixed = tuple(item for item in items[start:end] if is_fixed(item))
        if len(fixed) == end - start:
            end = start
        elif accept((*items[:start], *fixed, *items[end:])):
            end, bite = start + len(fixed), bite * 2
        elif bite > 1:
            bite = 1
        else:
            end = start


def _drop_lines(file: File, accept: Callable[[File], bool]) -> None:
    if b"\0" in file.data or file.data.startswith(b"-----"):
        return  # Neither binary files nor PEM blocks are made of separate lines.
    lines = tuple(file.data.splitlines(keepends=True))

    def keep(fewer: tuple[bytes, ...]) -> bool:
        nonlocal lines
        if accepted := accept(evolve(file, data=b"".join(fewer))):
            lines = fewer
        return accepted

    _drop_items(lambda: lines, keep)
