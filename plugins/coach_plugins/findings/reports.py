"""Reads the reports that sanitizers print, with `symbolize=0`."""

import re
from collections.abc import Iterator

from attrs import define, field

from coach_plugins.findings.records import Kind
from coverage_coach import Address

_FRAME = re.compile(r"\s+#\d+ 0x[0-9a-f]+ .*?\((?:(.+)\+0x([0-9a-f]+)|<unknown module>)\)")
_FATAL = re.compile(r"==\d+==ERROR: \w+Sanitizer: (?:attempting (?:to call )?)?([\w-]+)")
_ACCESS = re.compile(r"(READ|WRITE) of size (\d+) at ")
_UNDEFINED = re.compile(r"\S+:\d+:\d+: runtime error: (.*)")
_LEAK = re.compile(r"(Direct|Indirect) leak of (\d+) byte\(s\) in ")
_MEMORY = re.compile(r"(?:previously )?(freed|allocated) by thread .* here:")
#: Addresses differ from one play to the next.
_POINTER = re.compile(r" ?0x[0-9a-f]{6,}")
#: For the reports whose first word does not say what is wrong.
_ERRORS = {
    "SEGV": "SIGSEGV",
    "FPE": "SIGFPE",
    "free": "invalid pointer",
    "malloc_usable_size": "invalid pointer",
}


@define
class Report:
    kind: Kind
    error: str
    #: For a leak: whether only other leaked memory points to it.
    indirect: bool = False
    stacks: dict[str, list[Address]] = field(factory=dict)


def read_reports(log: str) -> Iterator[Report]:
    reports: list[Report] = []
    label = ""
    for line in log.split("\n"):
        if frame := _FRAME.match(line):
            if label:
                address = Address(frame[1] or "", int(frame[2] or "0", 16))
                reports[-1].stacks.setdefault(label, []).append(address)
        elif report := _opened_by(line):
            reports.append(report)
            label = "allocated at" if report.kind is Kind.LEAK else "at"
        elif reports and (access := _ACCESS.match(line)):
            reports[-1].error += f" ({access[1].lower()} of {_bytes(access[2])})"
        elif reports and (memory := _MEMORY.match(line)):
            label = f"{memory[1]} at"
        elif reports and label in reports[-1].stacks:
            label = ""
    # A server may log what a client sent, but that text comes without a stack.
    return (report for report in reports if report.stacks)


def _opened_by(line: str) -> Report | None:
    if (fatal := _FATAL.match(line)) and "LeakSanitizer" not in line:
        return Report(Kind.CRASH, _ERRORS.get(fatal[1], fatal[1]))
    if undefined := _UNDEFINED.search(line):
        return Report(Kind.UNDEFINED, _POINTER.sub("", undefined[1]))
    if leak := _LEAK.match(line):
        return Report(Kind.LEAK, f"leak of {_bytes(leak[2])}", indirect=leak[1] == "Indirect")
    return None


def _bytes(count: str) -> str:
    return "1 byte" if count == "1" else f"{int(count):,} bytes"
