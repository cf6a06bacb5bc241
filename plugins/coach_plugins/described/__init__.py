"""Any C or C++ server, operated as a `coach.toml` describes it. docs/servers.md is the manual."""

from coach_plugins.described.target import DescribedServer

__all__ = ["DescribedServer"]
