"""The experiments whose results classifiers are shown."""
