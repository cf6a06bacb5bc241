"""Reads scenario files and raw client bytes, alone or in folders."""

from collections.abc import Iterator
from pathlib import Path

from coverage_coach import (
    Input,
    Subject,
    hookimpl,
    in_baseline_harness,
    parse_scenario,
    read_input,
)


@hookimpl(trylast=True)
def coach_import(path: Path, subject: Subject) -> Iterator[Input]:
    launch = subject.target.baseline()
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        hidden = any(part.startswith(".") for part in file.relative_to(path).parts)
        if hidden or not file.is_file():
            continue
        content = read_input(file)
        if file.suffix.lower() == ".json":
            yield Input(str(file), parse_scenario(content, subject.grammar, str(file)))
        elif content:
            yield Input(str(file), in_baseline_harness(launch, subject.grammar.decode(content)))
