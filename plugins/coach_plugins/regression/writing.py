"""Writes the tests, their scenarios, and what says which server they are for."""

import json
import os
import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from importlib.resources import files
from pathlib import Path

from coach_plugins.exporters.destination import check_folder, write_folder
from coach_plugins.findings.records import Finding
from coach_plugins.findings.store import Store
from coach_plugins.regression.replies import Said, said
from coverage_coach import CampaignReader, Entry, Execution, Scenario, Wait, format_scenario
from coverage_coach.commands import counted

SUITE_FILE = "suite.json"
SCENARIO_FOLDER = "scenarios"

_CONFTEST = """\
from coach_plugins.regression.fixtures import (  # noqa: F401
    pytest_addoption,
    pytest_configure,
    server,
    servers,
)
"""


def export(campaign: CampaignReader, destination: Path) -> str:
    check_folder(destination)
    store, corpus = Store(campaign), list(campaign.corpus())
    places = _places(campaign)
    tests, scenarios = defaultdict(list), {}
    for entry, replies in _steady_replies(campaign, corpus):
        file, purpose = places.get(entry.id, ("branches", "Takes a branch that no other takes."))
        body = f"assert server.replies({entry.id!r}) == {_listed(replies)}"
        tests[f"replies_{_word(file)}"].append(_test(entry.id, entry.scenario, purpose, body))
        scenarios[entry.id] = entry.scenario
    unsteady = len(corpus) - len(scenarios)
    findings = store.findings()
    for finding in findings:
        scenario = scenarios[finding.scenario] = campaign.scenario(finding.scenario)
        tests["findings"].append(_finding_test(finding, scenario))
    texts = {
        "conftest.py": _CONFTEST,
        "README.md": files(__package__).joinpath("suite.md").read_text(),
        SUITE_FILE: _suite(campaign, destination),
        **{f"test_{name}.py": _module(functions) for name, functions in tests.items()},
        **{f"{SCENARIO_FOLDER}/{i}.json": format_scenario(s) for i, s in scenarios.items()},
    }
    write_folder(destination, {name: text.encode() for name, text in texts.items()})
    summary = [
        f"Wrote {counted(len(corpus) - unsteady, 'test')} of replies to {destination}, and "
        f"{counted(len(findings), 'test')} of findings, which fail until they are fixed."
    ]
    if unsteady:
        summary.append(f"Left out {counted(unsteady, 'scenario')} whose replies vary.")
    if store.backlog().keys() - {"finding"}:
        summary.append("Triage is not finished: `coach findings` may add findings.")
    return "\n".join((*summary, f"Run them with: pytest {destination} [--binary=PATH]"))


def _steady_replies(
    campaign: CampaignReader, corpus: list[Entry]
) -> Iterator[tuple[Entry, list[Said]]]:
    """Those on which two builds agree, one of them with a heap and libraries long in use."""
    subject, scenarios = campaign.subject(analyse=False), [entry.scenario for entry in corpus]

    def replies_in(executions: Iterable[Execution]) -> Iterator[list[Said] | None]:
        for scenario, execution in zip(scenarios, executions, strict=True):
            yield said(scenario, execution, subject.grammar) if execution.ending.counts else None

    with campaign.lab(subject, len(os.sched_getaffinity(0))) as lab:
        plain = list(replies_in(lab.replay(scenarios)))
        others = replies_in(lab.search(scenarios))
        for entry, replies, other in zip(corpus, plain, others, strict=True):
            if replies is not None and other in (None, replies):
                yield entry, replies


def _places(campaign: CampaignReader) -> dict[str, tuple[str, str]]:
    """For each scenario that closed lines: the file with most of them, and a sentence."""
    closed: defaultdict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
    for scenario, file, function in campaign.rows(
        "SELECT scenario, file, function FROM (SELECT * FROM closures UNION"
        " SELECT * FROM clean_closures) JOIN lines ON lines.id = line"
    ):
        closed[scenario][file, function] += 1
    places = {}
    for scenario, counts in closed.items():
        (((file, function), _),) = counts.most_common(1)
        places[scenario] = file, f"Reaches {counted(counts.total(), 'line')}, most in {function}."
    return places


def _word(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_").lower()


def _listed(replies: list[Said]) -> str:
    items = "".join(f"    {each!r},\n" for each in replies)
    return f"[\n{items}]" if replies else "[]"


def _test(name: str, scenario: Scenario, purpose: str, body: str, *more_marks: str) -> str:
    marks = [
        *more_marks,
        *(["faults"] if scenario.injects_fault else []),
        *(["virtual_time"] if any(isinstance(step, Wait) for step in scenario.steps) else []),
    ]
    decorators = "".join(f"@pytest.mark.{mark}\n" for mark in marks)
    # JSON's escapes are Python's too, so nothing in the text can end the docstring.
    lines = textwrap.indent(f'""{json.dumps(purpose)}""\n{body}\n', "    ")
    return f"{decorators}def test_{name}(server):\n{lines}"


def _finding_test(finding: Finding, scenario: Scenario) -> str:
    symptom = finding.symptom
    function = symptom.site.function if symptom.site else ""
    arguments = [repr(finding.scenario), repr(symptom.kind.value), repr(function)]
    if finding.sanitizers:
        arguments.append(f"sanitizers={list(finding.sanitizers)!r}")
    return _test(
        "_".join(filter(None, (symptom.kind, _word(function), finding.id))),
        scenario,
        f"{symptom.title}.",
        f"server.expect_fixed({', '.join(arguments)})",
        *("finding", *(["sanitizers"] if finding.sanitizers else [])),
    )


def _module(functions: list[str]) -> str:
    marked = any(function.startswith("@") for function in functions)
    heading = '"""Written by `coach export pytest`. README.md says how to run it."""\n'
    return "\n\n".join((heading + "\nimport pytest\n" * marked, *functions))


def _suite(campaign: CampaignReader, destination: Path) -> str:
    settings = campaign.settings
    source = settings.source and settings.source.resolve()
    if source and destination.resolve().is_relative_to(source):
        # Tests that are kept in the server's repository must find it in any checkout.
        source = Path(os.path.relpath(source, destination.resolve()))
    described = {
        "target": settings.target,
        "source": source and str(source),
        "build_arguments": settings.build_arguments,
    }
    return json.dumps(described, indent=2) + "\n"
