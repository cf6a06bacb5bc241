"""Fuzzes one of the project's own parsers with atheris (`pip install atheris`).

    python tests/benchmarks/parsers.py PARSER SEED_FOLDER -max_total_time=60

A parser may refuse its input with CoachError. Anything else that it raises is a fault. New inputs
are added to the folder, and further options go to libFuzzer.
"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris
import structlog

with atheris.instrument_imports(include=["coach_mqtt", "coach_plugins", "coverage_coach"]):
    from coach_plugins.importers.reading import read_corpus
    from coach_plugins.scope.ignored import listed_in
    from coverage_coach import CoachError, format_scenario, parse_scenario, scenario_id
    from coverage_coach.running import Composition

    subject = Composition("mosquitto").subject(None, (), analyse=False)
    grammar = subject.grammar


def messages(path):
    data = path.read_bytes()
    decoded = grammar.decode(data)
    assert b"".join(map(grammar.encode, decoded)) == data
    for message in decoded:
        grammar.check(message)
        grammar.describe(message)


def scenario(path):
    parsed = parse_scenario(path.read_bytes(), grammar, "fuzzed")
    again = parse_scenario(format_scenario(parsed).encode(), grammar, "again")
    assert scenario_id(again) == scenario_id(parsed)


PARSERS = {
    "messages": messages,
    "scenario": scenario,
    "corpus": lambda path: read_corpus(path, subject),
    "ignore": lambda path: list(listed_in(path, subject.program)),
}

if __name__ == "__main__":
    parser = PARSERS[sys.argv.pop(1)]
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
    with tempfile.NamedTemporaryFile() as file:

        def one(data):
            Path(file.name).write_bytes(data)
            with suppress(CoachError):
                parser(Path(file.name))

        atheris.Setup(sys.argv, one)
        atheris.Fuzz()
