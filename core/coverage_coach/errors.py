"""The one error that users are meant to read."""

import shlex
import sys


class CoachError(Exception):
    """Bad usage or input. The command line prints the message alone and exits with status 2."""

    @classmethod
    def missing_extra(cls, package: str, extra: str) -> CoachError:
        # Only this environment's pip knows the project; another would look for it in an index.
        pip = f"{shlex.quote(sys.executable)} -m pip"
        return cls(f"{package} is not installed: {pip} install 'coverage-coach[{extra}]'")
