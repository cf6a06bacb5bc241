"""Options that several commands share."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from coverage_coach.working.jobs import MAX_DEFAULT_JOBS, MAX_JOBS
lazy from coverage_coach import settings

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "": 1}
_PART = r"(\d+(?:\.\d+)?)\s*([smhd]|$)\s*"


class _Default:
    """A default of `Settings`, looked up when click uses or shows it: that is slow to import."""

    def __init__(self, name: str, unit: str = "") -> None:
        self._name, self._unit = name, unit

    def __call__(self) -> str:
        return f"{getattr(settings, self._name)}{self._unit}"

    __str__ = __call__


def _duration(_context: click.Context, _option: click.Parameter, text: str) -> float:
    typed = text.strip().lower()
    if re.fullmatch(f"(?:{_PART})+", typed):
        seconds = sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_PART, typed))
        if seconds:
            return seconds
    raise click.BadParameter(f"{text!r} is not a length of time such as 90s, 10m or 1h30m")


def _names(
    _context: click.Context, _option: click.Parameter, lists: tuple[str, ...]
) -> tuple[str, ...]:
    return tuple(name.strip() for names in lists for name in names.split(",") if name.strip())


def _together[F: Callable[..., Any]](*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


campaign = click.option(
    "--campaign",
    type=click.Path(path_type=Path),
    default=_Default("DEFAULT_CAMPAIGN"),
    metavar="DIR",
    show_default=True,
    help="The campaign's folder.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
jobs = click.option(
    "--jobs",
    type=click.IntRange(1, MAX_JOBS),
    default=lambda: min(MAX_DEFAULT_JOBS, len(os.sched_getaffinity(0))),
    metavar="N",
    help=f"Workers.  [default: one for each core, up to {MAX_DEFAULT_JOBS}]",
)
budget = click.option(
    "--budget",
    callback=_duration,
    default=_Default("DEFAULT_BUDGET_SECONDS", "s"),
    metavar="TIME",
    show_default=True,
    help="Wall time after the build and analysis, such as 90s, 10m or 2h.",
)
existing_file = click.Path(exists=True, dir_okay=False, path_type=Path)
sanitize = click.option(
    "--sanitize",
    multiple=True,
    callback=_names,
    metavar="A,B",
    help="Also replay on a build with these sanitizers, such as address,undefined.",
)
build = _together(
    click.option(
        "--source",
        type=click.Path(exists=True, path_type=Path),
        metavar="DIR|TARBALL",
        help="Your own source, which is never written to.  [default: the pinned release]",
    ),
    click.option(
        "--build-arg",
        "build_arguments",
        multiple=True,
        metavar="ARG",
        help="Passed to the target's build. Repeatable.",
    ),
)
moved = _together(
    click.option(
        "--target", metavar="TARGET", help="Where the campaign's target is now, if it has moved."
    ),
    click.option(
        "--source",
        type=click.Path(exists=True, path_type=Path),
        metavar="DIR|TARBALL",
        help="Where the campaign's source is now, if it has moved.",
    ),
)
plugin_set = _together(
    click.option(
        "--plugins",
        multiple=True,
        callback=_names,
        metavar="A,B",
        help="Use only these, of each kind of plugin that the list mentions.",
    ),
    click.option(
        "--without", multiple=True, callback=_names, metavar="A,B", help="Leave these plugins out."
    ),
    click.option(
        "--set",
        "assignments",
        multiple=True,
        metavar="PLUGIN.SETTING=VALUE",
        help="A setting for a plugin. Repeatable.",
    ),
)
run = _together(
    click.argument("target"),
    campaign,
    build,
    click.option(
        "--corpus",
        multiple=True,
        type=click.Path(exists=True, path_type=Path),
        metavar="PATH",
        help="Starting inputs: files, fuzzers' folders, archives or captures. Repeatable.",
    ),
    click.option(
        "--region",
        "regions",
        multiple=True,
        metavar="FILE:LINE|FILE|FUNCTION",
        help="Work on these only, and stop when they close. Repeatable.",
    ),
    click.option(
        "--changed-since",
        metavar="REV",
        help="Work on the lines of --source that changed since this git revision.",
    ),
    click.option(
        "--config",
        type=existing_file,
        metavar="FILE",
        help="The server config that you fuzz with. It becomes the baseline launch.",
    ),
    click.option(
        "--coverage",
        type=existing_file,
        metavar="FILE",
        help="Coverage measured elsewhere. Only what it leaves open is worked on.",
    ),
    click.option(
        "--ignore",
        type=existing_file,
        metavar="FILE",
        help="Regions that are not worth covering.  [default: .coachignore]",
    ),
    sanitize,
    budget,
    click.option(
        "--executions",
        type=click.IntRange(1),
        metavar="N",
        help="A budget in executions, in place of --budget. With --jobs 1 a seed repeats exactly.",
    ),
    jobs,
    click.option(
        "--cluster",
        metavar="ADDRESS",
        help="A dask scheduler, whose workers take the place of --jobs.",
    ),
    click.option("--seed", type=int, default=0, metavar="N", help="The random seed."),
    plugin_set,
    as_json,
)
