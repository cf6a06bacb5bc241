"""Plays scenarios on real sockets, in lockstep with a runtime preloaded into the server."""

from coach_plugins.execution.executor import LockstepExecutor

__all__ = ["LockstepExecutor"]
