"""Where analysis starts: function names by role."""

from collections.abc import Mapping, Sequence

ROOTS: Mapping[str, Sequence[str]] = {}
