"""The results as Markdown."""

from collections.abc import Iterable, Mapping, Sequence

from contestants import ALONE, CONTESTANTS, GUIDED, PROJECT
from results import Entry, Result

MEBIBYTE = 1 << 20


def markdown(results: Mapping[Entry, Result]) -> str:
    own = {entry: result for entry, result in results.items() if entry.contestant == PROJECT}
    notes = [
        f"- {_label(entry)}: {note}" for entry, result in results.items() for note in result.notes
    ]
    notes += _guidance(results)
    parts = (_coverage(results), _faults(results), _overtaking(own, results), "\n".join(notes))
    return "\n\n".join(part for part in parts if part)


def _coverage(results: Mapping[Entry, Result]) -> str:
    total = next(iter(results.values())).total
    headings = (
        "",
        f"Lines of {total.lines:,}",
        f"Branches of {total.branches:,}",
        f"Protocol-core branches of {total.core_branches:,}",
        "Seconds",
        "Executions/s",
        "Peak MiB",
        "Of that, a worker",
    )
    rows = (
        (
            _label(entry),
            _share(result.covered.lines, total.lines),
            _share(result.covered.branches, total.branches),
            _share(result.covered.core_branches, total.core_branches),
            f"{result.seconds:,.0f}",
            f"{result.executions / result.seconds:,.0f}" if result.executions else "",
            *(
                f"{size / MEBIBYTE:,.0f}" if size else ""
                for size in (result.peak_memory, result.peak_worker_memory)
            ),
        )
        for entry, result in results.items()
    )
    return _table(headings, rows)


def _faults(results: Mapping[Entry, Result]) -> str:
    """gcovr's count without faults, and `coach status` beside gcovr's two counts."""
    headings = (
        "",
        "Lines without faults",
        "Branches without faults",
        "Protocol-core branches without faults",
        "`coach status`: lines, without faults",
        "`coach status`: branches, without faults",
    )
    rows = (
        (
            _label(entry),
            f"{result.without_faults.lines:,}",
            f"{result.without_faults.branches:,}",
            f"{result.without_faults.core_branches:,}",
            *(
                "{covered:,}; {covered_without_faults:,}".format(**result.reported[unit])
                for unit in ("lines", "branches")
            ),
        )
        for entry, result in results.items()
        if "lines" in result.reported
    )
    return _table(headings, rows)


def _overtaking(own: Mapping[Entry, Result], results: Mapping[Entry, Result]) -> str:
    """A rival that has seeds is compared on the same seed."""
    rivals = list(dict.fromkeys(entry.contestant for entry in results if entry not in own))
    finals = {(entry.contestant, entry.seed): each.covered.lines for entry, each in results.items()}

    def cell(entry: Entry, rival: str) -> str:
        lines = finals.get((rival, entry.seed if CONTESTANTS[rival].seeded else None))
        if lines is None:
            return ""
        seconds = own[entry].seconds_to(lines + 1)
        return f"{'never' if seconds is None else f'{seconds:,.1f}'} ({lines:,} lines)"

    headings = ("Seconds to pass the final count of", *(CONTESTANTS[r].label for r in rivals))
    rows = ((_label(entry), *(cell(entry, rival) for rival in rivals)) for entry in own if rivals)
    return _table(headings, rows)


def _guidance(results: Mapping[Entry, Result]) -> list[str]:
    return [
        f"- {_label(entry)}: {guided.covered.lines / alone.covered.lines:.2f} times the lines, and "
        f"{guided.covered.branches / alone.covered.branches:.2f} times the branches, of AFL++ alone"
        for entry, guided in results.items()
        for other, alone in results.items()
        if (entry.contestant, other.contestant) == (GUIDED, ALONE)
    ]


def _label(entry: Entry) -> str:
    label = CONTESTANTS[entry.contestant].label
    return label if entry.seed is None else f"{label}, seed {entry.seed}"


def _share(part: int, whole: int) -> str:
    return f"{part:,} ({part / whole:.0%})"


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Empty if there is no row."""
    rule = ("---", *["--:"] * (len(headings) - 1))
    body = list(rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, rule, *body)) if body else ""
