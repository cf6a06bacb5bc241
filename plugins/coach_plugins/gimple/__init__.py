"""Static analysis of any C server, from the SSA dump that gcc writes while it compiles."""

from coach_plugins.gimple.analyser import GimpleAnalyser

__all__ = ["GimpleAnalyser"]
