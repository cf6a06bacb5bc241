"""Guesses at option names, for code whose comparisons do not show them all.

C++ looks names up in maps, or compares their lengths first. The search tries each guess, and
keeps what the server takes.
"""

import re
from collections.abc import Sequence

from coach_plugins.sources import SourceTree

#: Each costs some twenty executions to try.
MOST_NAMES = 400

_CONFIG_FILE = re.compile(r"(conf|setting|option)[^/]*\.(c|h|[ch]pp|cc|hh|cxx)$", re.I)
_WORD_IN_QUOTES = re.compile(rb'(?<!include )"([A-Za-z][\w.-]{2,60})"')


def likely_option_names(tree: SourceTree, readers: Sequence[str]) -> tuple[str, ...]:
    """The quoted words of the files that define `readers`, or else that are named for configs."""
    defined = [re.compile(rb"^\S.*\b%b\(" % re.escape(name.encode()), re.M) for name in readers]
    texts = [
        entry.data
        for name, entry in tree.files.items()
        if (any(d.search(entry.data) for d in defined) if readers else _CONFIG_FILE.search(name))
    ]
    words = dict.fromkeys(word.decode() for text in texts for word in _WORD_IN_QUOTES.findall(text))
    return tuple(words)[:MOST_NAMES]
