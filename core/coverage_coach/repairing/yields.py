"""Estimates what a line of work will bring in each second, from what it has brought lately."""

from attrs import define

#: A line of work is judged on about this many seconds of its own most recent attempts.
MEMORY_SECONDS = 0.8
#: What an attempt is taken to cost before any has been made.
FIRST_GUESS_SECONDS = 0.05
#: How much of what a plan promises tends to come true.
TRUST = 0.5


@define
class Yield:
    gain: float = 0.0
    seconds: float = 0.0
    #: The run's time at the last attempt.
    updated: float = 0.0

    def _relevance(self, now: float) -> float:
        """The corpus keeps changing, so a result fades as the run gets older than it."""
        return (self.updated / now) ** 2 if now else 1

    def record(self, gain: float, seconds: float, now: float) -> None:
        fading = self._relevance(now) * MEMORY_SECONDS / (MEMORY_SECONDS + seconds)
        self.gain = self.gain * fading + gain
        self.seconds = self.seconds * fading + seconds
        self.updated = now

    def rate(self, promise: float, now: float) -> float:
        """`promise` is what the plan says the next attempt is worth."""
        relevance = self._relevance(now)
        return (self.gain * relevance + TRUST * promise) / (
            self.seconds * relevance + FIRST_GUESS_SECONDS
        )
