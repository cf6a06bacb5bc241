"""How many local workers there may be. It imports nothing, as `--help` reads it."""

#: Beyond this many workers the one process that records verdicts is the limit.
MAX_DEFAULT_JOBS = 8
MAX_JOBS = 256
