"""What a launch adds to the user's own, and the ways to merge two such additions."""

from collections.abc import Iterator, Mapping
from random import Random
from typing import Self

from attrs import evolve, frozen

from coverage_coach import PEER_PORT, File, Launch, Option, Source, Target

#: A fuzzer plays no peer, so its server must be seen to work with the connection refused.
_REFUSING_PORT = PEER_PORT + 1


def peer_options(target: Target) -> Mapping[str, Option]:
    """By name, the options that say where the server dials: set to where nobody listens."""
    if Source.PEER not in target.facilities:
        return {}
    return {
        option.name: evolve(option, value=option.value.replace(str(PEER_PORT), str(_REFUSING_PORT)))
        for option in target.setup(Source.PEER, Random(0), plain=True).options
        if str(PEER_PORT) in option.value
    }


@frozen(cache_hash=True)
class Addition:
    #: Options that go before the user's own, as those that set a scope must, and after them.
    before: tuple[Option, ...] = ()
    after: tuple[Option, ...] = ()
    files: tuple[File, ...] = ()

    @classmethod
    def of(cls, launch: Launch, target: Target, peers: Mapping[str, Option]) -> Self:
        baseline = target.baseline()
        own = (at for at, option in enumerate(launch.options) if option in baseline.options)
        first = next(own, 0)
        before, after = (
            tuple(peers.get(each.name, each) for each in part if each not in baseline.options)
            for part in (launch.options[:first], launch.options[first:])
        )
        taken = {file.name for file in (*baseline.files, *target.config_files(baseline.options))}
        return cls(before, after, tuple(file for file in launch.files if file.name not in taken))

    @property
    def options(self) -> tuple[Option, ...]:
        return self.before + self.after

    def to(self, baseline: Launch) -> Launch:
        options = (*self.before, *baseline.options, *self.after)
        return evolve(baseline, options=options, files=baseline.files + self.files)

    def merged_with(self, other: Addition) -> Iterator[Addition]:
        """Which of these a server takes depends on its scopes, so each has to be tried."""
        ours, theirs = ({option.name for option in each.options} for each in (self, other))
        # A config reads best with all that is new at its end.
        for placed in dict.fromkeys((Addition((), other.options, other.files), other)):
            yield from dict.fromkeys(
                (
                    self._followed_by(placed._without(ours)),
                    self._without(theirs, placed)._followed_by(placed),
                    self._followed_by(placed),
                )
            )

    def without_last(self, option: Option) -> Addition:
        at = max(at for at, each in enumerate(self.options) if each == option)
        rest = self.options[:at] + self.options[at + 1 :]
        middle = len(self.before) - (at < len(self.before))
        return Addition(rest[:middle], rest[middle:], self.files)

    def with_option(self, at: int, option: Option) -> Addition:
        options = (*self.options[:at], option, *self.options[at + 1 :])
        return Addition(options[: len(self.before)], options[len(self.before) :], self.files)

    def _without(self, names: set[str], files_of: Addition | None = None) -> Addition:
        replaced = {file.name for file in files_of.files} if files_of else set()
        return Addition(
            tuple(option for option in self.before if option.name not in names),
            tuple(option for option in self.after if option.name not in names),
            tuple(file for file in self.files if file.name not in replaced),
        )

    def _followed_by(self, other: Addition) -> Addition:
        taken = {file.name for file in self.files}
        files = self.files + tuple(file for file in other.files if file.name not in taken)
        return Addition(self.before + other.before, self.after + other.after, files)
