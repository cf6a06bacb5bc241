"""A coverage reader for Node.js packages, from V8's own counters. It knows nothing of aedes."""

from coach_aedes.v8.building import build_package, run_node
from coach_aedes.v8.reader import V8Reader

__all__ = ["V8Reader", "build_package", "run_node"]
