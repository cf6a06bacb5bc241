"""Lines and branches against time."""

from collections.abc import Mapping
from pathlib import Path

from contestants import CONTESTANTS
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter
from results import Entry, Result

#: Time is logarithmic: most of the difference between contestants arises in the first minute.
TICKS = {1: "1 s", 3: "3 s", 10: "10 s", 60: "1 min", 180: "3 min", 600: "10 min"}
TICKS |= {3600: "1 h"}
#: The least height between two end labels, as a share of the axis.
LABEL_GAP = 0.05


def draw(results: Mapping[Entry, Result], path: Path) -> None:
    figure = Figure(figsize=(10, 4.2), dpi=100, layout="constrained")
    for axes, unit in zip(figure.subplots(1, 2), ("lines", "branches"), strict=True):
        _panel(axes, unit, results)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    legend = dict(zip(labels, handles, strict=True))
    figure.legend(
        legend.values(), legend, loc="outside lower center", ncols=len(legend), frameon=False
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)


def _panel(axes: Axes, unit: str, results: Mapping[Entry, Result]) -> None:
    total = getattr(next(iter(results.values())).total, unit)
    end = max(result.seconds for result in results.values())
    finals: dict[str, list[int]] = {}
    for entry, result in results.items():
        contestant = CONTESTANTS[entry.contestant]
        times = [point.seconds for point in result.curve]
        shares = [getattr(point, unit) / total for point in result.curve]
        style = {"color": contestant.colour, "label": contestant.label, "linewidth": 1.5}
        if contestant.budgeted:
            axes.plot(times, shares, **style)
        else:
            axes.plot([result.seconds, end], [shares[-1]] * 2, "o--", markevery=[0], **style)
        finals.setdefault(entry.contestant, []).append(getattr(result.covered, unit))

    height = 0.0
    for name, counts in sorted(finals.items(), key=lambda item: max(item[1])):
        height = max(height + LABEL_GAP, sum(counts) / len(counts) / total)
        text = "\N{EN DASH}".join(f"{count:,}" for count in sorted({min(counts), max(counts)}))
        colour = CONTESTANTS[name].colour
        axes.text(1.015, height, text, color=colour, va="center", transform=axes.transAxes)

    axes.set_title(f"{unit.capitalize()} covered, of {total:,}", loc="left")
    axes.set_xscale("log")
    axes.set_xticks(list(TICKS), list(TICKS.values()))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set(xlim=(min(TICKS), end * 1.05), ylim=(0, 1), xlabel="Time on one core")
    axes.grid(color="0.92")
    axes.spines[["top", "right"]].set_visible(False)
