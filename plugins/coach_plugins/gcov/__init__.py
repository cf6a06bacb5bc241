"""Coverage of programs built with `gcc --coverage`, counted as gcov and gcovr count it."""

from coach_plugins.gcov.reader import GcovReader
from coach_plugins.gcov.report import LineCount

__all__ = ["GcovReader", "LineCount"]
