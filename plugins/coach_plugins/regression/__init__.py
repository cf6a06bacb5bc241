"""`export pytest`: a campaign as regression tests that run on any build of the server."""

from coach_plugins.regression.writing import export

__all__ = ["export"]
