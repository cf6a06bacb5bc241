"""The figures of `coach status`, in the text format that Prometheus scrapes."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from coach_plugins.exporters.destination import write_text
from coach_plugins.findings.records import Kind
from coverage_coach import CampaignReader, Record

PREFIX = "coach_"


class _Metric(NamedTuple):
    #: A name that ends in `_total` is a counter's.
    name: str
    help: str
    #: Each with its labels. A value of None has not been measured, and is left out.
    samples: list[tuple[Mapping[str, str], float | None]]


def export(campaign: CampaignReader, destination: Path) -> str:
    status = campaign.status()
    text = "".join(line for metric in _metrics(status) for line in _lines(metric, status["target"]))
    write_text(destination, text, mark=f"# HELP {PREFIX}")
    return f"Wrote {destination}"


def _metrics(status: Record) -> Iterator[_Metric]:
    def single(name: str, help: str, value: float | None) -> _Metric:
        return _Metric(name, help, [({}, value)])

    def by(label: str, name: str, help: str, values: Mapping[str, float]) -> _Metric:
        return _Metric(name, help, [({label: key}, value) for key, value in values.items()])

    growth, findings = status["growth"], dict.fromkeys(Kind, 0) | status["findings"]
    for unit in ("lines", "branches"):
        yield by("count", unit, f"Executable {unit}, and how many are covered.", status[unit])
        per_minute = growth[f"{unit}_per_minute"]
        yield single(
            f"new_{unit}_per_second", f"Recent growth in {unit}.", per_minute and per_minute / 60
        )
    yield single("plateau_seconds", "Time since a new line.", growth["seconds_since_new_line"])
    yield single("running_seconds_total", "Time that its runs have taken.", status["seconds"])
    yield single("executions_total", "Scenarios played.", status["executions"])
    yield single("executions_per_second", "Over all its runs.", status["executions_per_second"])
    yield by("role", "corpus_scenarios", "The size of the corpus.", status["scenarios"])
    yield by("outcome", "verdicts_total", "Decisions in the ledger.", status["verdicts"])
    yield by("kind", "findings", "Distinct bugs.", findings)
    first = status["seconds_to_first_finding"]
    yield single("first_finding_seconds", "Time to the first finding.", first)
    rate = status["reproduction_rate"]
    yield single("reproduction_ratio", "The share of findings' replays that show them.", rate)
    for key, name, help in (
        ("attempts", "attempts_total", "Interventions tried."),
        ("accepted", "accepted_total", "Interventions that reached their region."),
        ("acceptance_rate", "acceptance_ratio", "The share of attempts that were accepted."),
        ("new_lines", "new_lines_total", "Lines gained, aimed at or not."),
        ("executions", "executions_total", "Scenarios played in its attempts."),
        ("seconds", "seconds_total", "Time spent in its attempts."),
    ):
        samples = [({"kind": p["kind"], "plugin": p["name"]}, p[key]) for p in status["plugins"]]
        yield _Metric(f"plugin_{name}", help, list(samples))


def _lines(metric: _Metric, target: str) -> Iterator[str]:
    name = PREFIX + metric.name
    yield f"# HELP {name} {metric.help}\n"
    yield f"# TYPE {name} {'counter' if name.endswith('_total') else 'gauge'}\n"
    for labels, value in metric.samples:
        if value is not None:
            pairs = (
                f'{key}="{_escaped(text)}"' for key, text in {"target": target, **labels}.items()
            )
            yield f"{name}{{{','.join(pairs)}}} {value}\n"


def _escaped(text: str) -> str:
    return text.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
