"""The one error that users are meant to read."""


class CoachError(Exception):
    """Bad usage or input. The command line prints the message alone and exits with status 2."""
