"""Builders: each module here with a `coach_build` is a plugin of its own."""
