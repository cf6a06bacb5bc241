"""Answers as text for people."""

import itertools
import shlex
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from coverage_coach.cli.words import command_line, counted, listing, table
from coverage_coach.diagnosing.regions import split_location
from coverage_coach.model.records import BlockerClass, StopReason
from coverage_coach.model.scenario import ConnectionStep, Message, Scenario, Send
from coverage_coach.settings import Settings
from coverage_coach.storage import queries
from coverage_coach.storage.ledger import Ledger
from coverage_coach.storage.queries import Record
lazy from coverage_coach.interfaces.grammar import Grammar
lazy from coverage_coach.model.execution import Execution
lazy from coverage_coach.storage.replay import Replayed

WIDTH = 100
SHOWN_IN_SUMMARY = 5
SHOWN_ATTEMPTS = 8
SHOWN_EVIDENCE = 3
#: Room for the whole of a sanitizer's report.
SHOWN_LOG_LINES = 80
_LABEL = 10


def _place(record: Record) -> str:
    return f"{record['file']}:{record['line']}"


def _class(record: Record) -> str:
    return "/".join(filter(None, (record["predicted"], record["subtype"])))


def _totals(found: Record) -> str:
    rows: list[Sequence[object]] = [("", "baseline", "covered", "without faults", "total", "")]
    for name in ("lines", "branches"):
        figures = found[name]
        share = figures["covered"] / max(1, figures["total"])
        rows.append((name, *figures.values(), f"{share:.1%}"))
    verdicts = ", ".join(f"{count:,} {outcome}" for outcome, count in found["verdicts"].items())
    stopped = found["stop_reason"] or "not yet (running, or killed)"
    executions = counted(found["executions"], "execution")
    return (
        f"{table(rows)}\n\n{verdicts}; {executions} in {found['seconds']:.0f} s\nStopped: {stopped}"
    )


def _predictions(found: Record) -> str:
    order = [*BlockerClass, "unreachable"]
    rows = [
        (name, *found["predictions"][name].values())
        for name in order
        if name in found["predictions"]
    ]
    return "Lines that the baseline left, by predicted class\n" + table(
        [("", "lines", "closed"), *rows], "  "
    )


def _figures(found: Record) -> str:
    growth, first = found["growth"], found["seconds_to_first_finding"]
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in found["findings"].items())
    rows = [
        ("speed", f"{found['executions_per_second'] or 0:,.0f} executions a second"),
        ("corpus", counted(found["corpus_size"], "scenario")),
        (
            "growth",
            f"{growth['lines_per_minute'] or 0:,.0f} lines a minute; "
            f"the last new line {growth['seconds_since_new_line']:,.0f} s before the end",
        ),
        ("findings", f"{kinds}; the first after {first:,.1f} s" if kinds else "none"),
    ]
    if found["reproduction_rate"] is not None:
        rows.append(("", f"{found['reproduction_rate']:.0%} of their replays reproduce them"))
    return table(rows)


def _plugin_costs(plugins: Sequence[Record]) -> str:
    heading = ("", "", "attempts", "accepted", "rate", "new lines", "executions", "seconds")
    rows = [
        (
            *(p["kind"], p["name"], p["attempts"], p["accepted"], f"{p['acceptance_rate']:4.0%}"),
            *(p["new_lines"], p["executions"], round(p["seconds"])),
        )
        for p in plugins
    ]
    return "What each plugin gained and cost\n" + table([heading, *rows], "  ")


def status(found: Record) -> str:
    parts = [_totals(found), _figures(found), _predictions(found)]
    if found["plugins"]:
        parts.append(_plugin_costs(found["plugins"]))
    if found["notes"]:
        parts.append("Notes\n" + textwrap.indent("\n".join(found["notes"]), "  "))
    if confusion := found["confusion"]:
        classes = [each.value for each in BlockerClass if each is not BlockerClass.UNKNOWN]
        rows = [
            (name, *(confusion[name].get(each, 0) for each in classes))
            for name in (*BlockerClass, "unreachable")
            if name in confusion
        ]
        parts.append("Predicted (rows) against confirmed\n" + table([("", *classes), *rows], "  "))
    if errors := found["analysis_errors"]:
        parts.append(f"Errors of the analysis (called unreachable, but reached): {listing(errors)}")
    return "\n\n".join(parts)


def deficits(found: Sequence[Record], indent: str = "") -> str:
    if not found:
        return f"{indent}No deficit is open."
    rows = [
        (d["payoff"], _place(d), d["function"], _class(d), counted(d["attempts"], "attempt"))
        for d in found
    ]
    heading, *lines = table(
        [("lines", "region", "function", "class", "tried"), *rows], indent
    ).split("\n")
    margin = " " * heading.index("region")
    reasons = (
        textwrap.fill(d["reason"], WIDTH, initial_indent=margin, subsequent_indent=margin)
        for d in found
    )
    return "\n".join((heading, *itertools.chain(*zip(lines, reasons, strict=True))))


def summary(ledger: Ledger, settings: Settings, remarks: Sequence[str]) -> str:
    found = queries.status(ledger)
    parts = [_totals(found)]
    if found["stop_reason"] == StopReason.DIAGNOSED:
        parts.append(_predictions(found))
    elif repairs := queries.largest_repairs(ledger, SHOWN_IN_SUMMARY):
        rows = [(r["new_lines"], r["mostly_in"], r["intervention"], r["scenario"]) for r in repairs]
        heading = ("lines", "mostly in", "repair", "scenario")
        parts.append("Largest repairs\n" + table([heading, *rows], "  "))
    chosen = [region for region in settings.regions if split_location(region)]
    if chosen:
        rows = [
            (
                _place(e),
                "closed" if e["covered"] else "open",
                e["predicted"] or "-",
                e["confirmed"] or "-",
            )
            for e in queries.explain(ledger, chosen)
        ]
        parts.append("Regions\n" + table([("", "", "predicted", "confirmed"), *rows], "  "))
    reachable = (d for d in queries.open_deficits(ledger) if d["predicted"] != "unreachable")
    largest = list(itertools.islice(reachable, SHOWN_IN_SUMMARY))
    if largest and not chosen:
        parts.append("Largest regions still open\n" + deficits(largest, "  "))
    if remarks:
        parts.append("\n".join(remarks))
    commands = [f"explain {shlex.quote(place)}" for place in (*chosen, *map(_place, largest))][:1]
    if found["stop_reason"] in (
        StopReason.BUDGET_SPENT,
        StopReason.INTERRUPTED,
        StopReason.DIAGNOSED,
    ):
        regions = "".join(f" --region {shlex.quote(region)}" for region in settings.regions)
        commands.append(f"run {shlex.quote(settings.target)} --budget 10m{regions}")
    commands = commands or ["replay"]
    parts.append(
        "Next\n" + "\n".join(f"  {command_line(each, settings.campaign)}" for each in commands)
    )
    return "\n\n".join(parts)


def decision(found: Record) -> str:
    repair = f"{found['intervention']}: " if found["intervention"] else ""
    return f"#{found['number']:<6}{found['outcome']:9}{_place(found):32} {repair}{found['reason']}"


def _guard(guard: Record, file: str) -> str:
    place = guard["line"] if guard["file"] == file else _place(guard)
    wanted = (
        f"  [{guard['condition']}: {guard['arm']}]" if guard["condition"] and guard["arm"] else ""
    )
    return f"{place}  {guard['text']}{wanted}"


def _note(found: Record, campaign: Path) -> Iterator[tuple[str, str]]:
    yield "source", found["text"]
    if found["guard"]:
        yield "guard", _guard(found["guard"], found["file"])
    yield "because", found["reason"]
    if found["needs"]:
        yield "needs", found["needs"]
    for evidence in [e for e in found["evidence"] if e["reason"] != found["reason"]][
        :SHOWN_EVIDENCE
    ]:
        place = f" ({evidence['location']})" if evidence.get("location") else ""
        yield "evidence", f"{evidence['blocker_class']}: {evidence['reason']}{place}"
    if frontier := found["frontier"]:
        yield "stuck at", _guard(frontier["guard"], found["file"])
        if frontier["reason"] != found["reason"]:
            yield "", frontier["reason"]
    if earlier := found["earlier_attempts"] + len(found["attempts"][:-SHOWN_ATTEMPTS]):
        yield "tried", f"{counted(earlier, 'earlier attempt')}, in `coach ledger`"
    for attempt in found["attempts"][-SHOWN_ATTEMPTS:]:
        repair = f"{attempt['intervention']}: " if attempt["intervention"] else ""
        yield "tried", f"#{attempt['number']} {attempt['outcome']}  {repair}{attempt['reason']}"
    if found["confirmed"]:
        yield "confirmed", found["confirmed"]
    if found["scenario"]:
        fault = "  (needs an injected fault)" if found["needs_fault"] else ""
        yield "replay", command_line(f"replay {found['scenario']}", campaign) + fault
    elif found["predicted"] != "unreachable":
        yield "open", found["open_because"] or "a run is going, or was killed"


def explanations(found: Sequence[Record], campaign: Path) -> str:
    notes = []
    for each in found:
        verdict = _class(each) or "covered by the baseline"
        if each["confidence"] and each["predicted"] != "unreachable":
            verdict += f" ({each['confidence']:.0%})"
        lines, previous = [f"{_place(each)}  {each['function']}    {verdict}"], ""
        for label, words in _note(each, campaign):
            start = ("" if label == previous else label).ljust(_LABEL)
            # A command must stay on one line, to be copied.
            wrapped = (
                [words]
                if label == "replay"
                else textwrap.wrap(words, WIDTH - _LABEL, break_on_hyphens=False)
            )
            lines.append(start + f"\n{' ' * _LABEL}".join(wrapped))
            previous = label
        notes.append("\n".join(lines))
    return "\n\n".join(notes)


def transcript(played: Replayed, grammar: Grammar) -> str:
    execution = played.execution
    detail = f" ({execution.detail})" if execution.detail else ""
    said = (f"  {words}" for _, words in dialogue(played.scenario, execution, grammar))
    printed = [] if execution.ending.counts else execution.log.splitlines()[-SHOWN_LOG_LINES:]
    log = (f"  | {line}".rstrip() for line in printed if line.expandtabs().isprintable())
    return "\n".join((f"{played.name}: {execution.ending}{detail}", *said, *log))


def dialogue(
    scenario: Scenario, execution: Execution, grammar: Grammar
) -> Iterator[tuple[int, str]]:
    """Each step and each message of the server's, in words, with the number of its step."""
    openings: dict[str, Message] = {}
    for number, step in enumerate((*scenario.steps, None)):
        if isinstance(step, Send):
            if grammar.is_opening(step.message):
                openings[step.connection] = step.message
            times = f" x{step.times}" if step.times > 1 else ""
            yield number, f"{step.connection} -> {grammar.describe(step.message)}{times}"
        elif isinstance(step, ConnectionStep):
            yield number, f"{step.connection} {step.kind}"
        elif step:
            about = (getattr(step, name, "") for name in ("seconds", "name", "function"))
            yield number, f"{step.kind} {''.join(map(str, about))}".rstrip()
        for reply in (reply for reply in execution.replies if reply.step == number):
            said = map(grammar.describe, grammar.decode(reply.data, openings.get(reply.connection)))
            for words in list(said) or ["(closed)"]:
                yield number, f"{reply.connection} <- {words}"
