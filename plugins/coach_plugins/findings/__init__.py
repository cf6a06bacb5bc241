"""Crashes, hangs, undefined behaviour and leaks: one finding for each bug."""

from coach_plugins.findings.store import stored_findings

__all__ = ["stored_findings"]
