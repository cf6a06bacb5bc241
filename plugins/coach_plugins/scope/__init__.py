"""Narrows a run: what is covered elsewhere, and what is not worth covering."""
