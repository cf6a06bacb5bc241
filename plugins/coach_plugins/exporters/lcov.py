"""An lcov tracefile, as geninfo(1) describes it."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from coach_plugins.exporters.destination import write_text
from coach_plugins.exporters.tally import FileHits, Totals, source_root, summary, tally
from coverage_coach import CampaignReader

TEST_NAME = "TN:coverage_coach"


def export(campaign: CampaignReader, destination: Path) -> str:
    subject = campaign.subject(analyse=False)
    text = "".join(f"{line}\n" for file in tally(campaign, subject) for line in _record(file))
    write_text(destination, text, TEST_NAME)
    root = shlex.quote(str(source_root(campaign, subject)))
    return f"{summary(campaign, destination)}\nIts paths are relative: run genhtml in {root}"


def _record(file: FileHits) -> Iterator[str]:
    totals = Totals.of(file.lines)
    yield from (TEST_NAME, f"SF:{file.name}")
    yield from (f"FN:{function.first_line},{function.name}" for function in file.functions)
    yield from (f"FNDA:{function.hits},{function.name}" for function in file.functions)
    yield f"FNF:{len(file.functions)}"
    yield f"FNH:{sum(function.hits > 0 for function in file.functions)}"
    for line in file.lines:
        for block, arms in enumerate(line.guards):
            for branch, hits in enumerate(arms):
                yield f"BRDA:{line.number},{block},{branch},{hits if line.hits else '-'}"
    yield from (f"BRF:{totals.arms}", f"BRH:{totals.arms_hit}")
    yield from (f"DA:{line.number},{line.hits}" for line in file.lines)
    yield from (f"LF:{totals.lines}", f"LH:{totals.lines_hit}", "end_of_record")
