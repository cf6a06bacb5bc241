"""The command: `python tests/benchmarks/peers`."""

import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
from contestants import CONTESTANTS
from plot import draw
from processes import interrupted
from results import Entry, Result
from tables import markdown

from coverage_coach import CoachError, cache_root
from coverage_coach.cli import options

COMPILERS = {"gcc": "gcc", "make": "make"}


def _seeds(_context: click.Context, option: click.Parameter, text: str) -> list[int]:
    return sorted({click.INT.convert(seed, option, None) for seed in text.split(",")})


@click.command(context_settings={"default_map": {"budget": "10m"}, "show_default": True})
@options.budget
@click.option("--seeds", default="1,2,3", callback=_seeds, metavar="N,N", help="For this project.")
@click.option(
    "--cores",
    type=click.IntRange(1, len(os.sched_getaffinity(0))),
    default=1,
    help="How many runs go side by side, each on a core of its own.",
)
@click.option(
    "--only",
    metavar="A,B",
    help=f"Run these and reuse saved results for the rest: {', '.join(CONTESTANTS)}, "
    "one seed's run such as coach-2, or none.",
)
@click.option(
    "--work",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    default=cache_root() / "peers",
    help="For builds, logs and results. Each run replaces the subfolder with its name.",
)
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where the plot goes.  [default: coverage.png in the work folder]",
)
def main(
    budget: float, seeds: list[int], cores: int, only: str | None, work: Path, plot: Path | None
) -> None:
    """Compare Coverage Coach with its peers on mosquitto, with one core each.

    gcovr counts every contestant on a plain `gcc -O0 --coverage` build. Building is outside the
    budget, and the broker's own suite runs to its end.
    """
    entries = [
        Entry(name, seed, budget if contestant.budgeted else None, work)
        for name, contestant in CONTESTANTS.items()
        for seed in (seeds if contestant.seeded else [None])
    ]
    chosen = entries if only is None else _choose(entries, only)
    _check_programs(chosen)
    succeeded = _run_all(chosen, cores)
    results = {entry: result for entry in entries if (result := _saved(entry))}
    if not results:
        raise click.ClickException(f"{work} holds no result for this budget")
    click.echo(markdown(results))
    plot = plot or work / "coverage.png"
    draw(results, plot)
    click.echo(f"The plot is in {plot}", err=True)
    sys.exit(0 if succeeded else 1)


def _choose(entries: list[Entry], only: str) -> list[Entry]:
    names = {name.strip() for name in only.split(",")}
    known = {"none", *CONTESTANTS, *(entry.name for entry in entries)}
    if unknown := names - known:
        raise click.UsageError(f"--only: {min(unknown)!r} is not one of {', '.join(sorted(known))}")
    return [entry for entry in entries if names & {entry.contestant, entry.name}]


def _check_programs(entries: list[Entry]) -> None:
    for entry in entries:
        for program, package in {**COMPILERS, **CONTESTANTS[entry.contestant].programs}.items():
            if not shutil.which(program):
                raise click.UsageError(
                    f"{entry.contestant} needs {program}: `apt-get install {package}`, "
                    "or leave that contestant out of --only"
                )


def _run_all(entries: list[Entry], cores: int) -> bool:
    # On Linux affinity belongs to a thread, and passes to every process that the thread starts.
    free = sorted(os.sched_getaffinity(0))
    with ThreadPoolExecutor(
        cores, initializer=lambda: os.sched_setaffinity(0, {free.pop()})
    ) as pool:
        try:
            return all(list(pool.map(_run, entries)))
        finally:
            interrupted.set()


def _run(entry: Entry) -> bool:
    """One failure does not cost the other contestants their runs."""
    click.echo(f"{entry.name}: starting on core {min(os.sched_getaffinity(0))}", err=True)
    entry.saved.unlink(missing_ok=True)
    shutil.rmtree(entry.folder, ignore_errors=True)
    entry.folder.mkdir(parents=True)
    try:
        result = CONTESTANTS[entry.contestant].compete(entry)
    except CoachError as error:
        click.echo(f"{entry.name}: failed: {error}", err=True)
        return False
    result.save(entry.saved)
    click.echo(f"{entry.name}: {result.covered.lines:,} lines", err=True)
    return True


def _saved(entry: Entry) -> Result | None:
    if not entry.saved.exists():
        click.echo(f"{entry.name}: left out, as it has no saved result", err=True)
        return None
    result = Result.load(entry.saved)
    if result.budget != entry.budget:
        click.echo(f"{entry.name}: left out, as its budget was {result.budget:g} s", err=True)
        return None
    return result


if __name__ == "__main__":
    main()
