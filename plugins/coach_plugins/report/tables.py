"""Rows as columns, the form in which the page holds and searches them."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from coverage_coach import CampaignReader, Record

Scrub = Callable[[str], str]


def table(names: Sequence[str], rows: Iterable[Iterable[Any]], **scrubs: Scrub) -> Record:
    """A column of text holds each distinct value once, and for each row a position among them.

    `scrubs` names the columns of free text, in which a secret could turn up.
    """
    columns = zip(names, zip(*rows, strict=True), strict=False)
    return {name: _column(cells, scrubs.get(name, str)) for name, cells in columns}


def queried(campaign: CampaignReader, query: str, *parameters: object, **scrubs: Scrub) -> Record:
    rows = list(campaign.rows(query, *parameters))
    return table(rows[0].keys() if rows else (), rows, **scrubs)


def _column(cells: Sequence[Any], scrub: Scrub) -> Record:
    if not any(type(cell) is str for cell in dict.fromkeys(cells)):
        return {"cells": cells}
    positions = {text: at for at, text in enumerate(dict.fromkeys(cells))}
    return {
        "texts": [scrub(text or "") for text in positions],
        "cells": list(map(positions.__getitem__, cells)),
    }
