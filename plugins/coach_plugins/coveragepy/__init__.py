"""Coverage of servers written in Python, counted as coverage.py counts it."""

from coach_plugins.coveragepy.analyser import SyntaxAnalyser
from coach_plugins.coveragepy.building import build_package, is_python, require_module
from coach_plugins.coveragepy.reader import CoveragePyReader

__all__ = ["CoveragePyReader", "SyntaxAnalyser", "build_package", "is_python", "require_module"]
