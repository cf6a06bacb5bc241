"""Opens a campaign. Every command's module imports this, so it imports the rest late."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

lazy from coverage_coach.storage.ledger import reading, writing
lazy from coverage_coach.storage.reader import CampaignReader


@contextmanager
def open_campaign(folder: str | PathLike[str], write: bool = False) -> Iterator[CampaignReader]:
    """One consistent view, even while a run adds to the campaign. A writer has it to itself."""
    with reading(Path(folder)) as ledger:
        if not write:
            yield CampaignReader(ledger)
            return
    with writing(Path(folder)) as ledger:
        yield CampaignReader(ledger)
