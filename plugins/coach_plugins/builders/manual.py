"""The server's config options, learned by watching what it compares them with and looks up."""

from collections.abc import Generator, Iterator
from random import Random

from attrs import define, evolve, field

from coach_plugins.builders.editing import merged_options, with_files
from coach_plugins.builders.site import Site
from coverage_coach import (
    Candidate,
    Ending,
    Execution,
    Launch,
    Option,
    Scenario,
    Setup,
    Signal,
    Source,
    Watch,
)

#: A word that no server knows.
PROBE = "zqprobe"
#: What each option is tried with, beside the words that the server compares its value with.
TRIAL_VALUES = ("1", "100", "0", "-1", "65535", "65536", "300000000", "", " ")
#: A server that compares a value with more words than this is looking something else up.
MAX_WORDS = 24

_WATCH = Watch(strings=True, lookups=True)
_SECTIONS = (Source.PEER, Source.MODULE, Source.TLS, Source.RESTART)

Learning = Generator[Candidate, Execution]


@define
class Usage:
    """What is known about one option."""

    #: What must be switched on before the server takes it, or does anything with it.
    needs: Source | None = None
    #: Whether it must come before all others.
    first: bool = False
    #: Values with which the server starts.
    valid: list[str] = field(factory=list)
    #: Words that the server compares its value with.
    words: list[str] = field(factory=list)
    #: What the server does with the value: read, write, folder, module, host or user.
    lookups: list[str] = field(factory=list)


def words_compared_with(probe: str, execution: Execution) -> Iterator[str]:
    """A comparison of only the first few letters means that the word is a prefix."""
    for seen in execution.comparisons:
        for ours, theirs in ((seen.left, seen.right), (seen.right, seen.left)):
            if isinstance(ours, bytes) and isinstance(theirs, bytes) and len(ours) > 1:
                word = theirs.decode(errors="ignore")
                if (
                    probe.encode().startswith(ours)
                    and word.isprintable()
                    and word.strip()
                    and word != probe
                ):
                    yield word


def _try(launch: Launch, watch: Watch | None = None, *steps: Signal) -> Candidate:
    return Candidate(Scenario(launch, steps), None, watch, exploratory=True)


class Manual:
    def __init__(self) -> None:
        self.names: list[str] = []
        self.flags: list[str] = []
        self.variables: list[str] = []
        self.usages: dict[str, Usage] = {}
        self.is_surveyed = False
        self._sections: dict[Source, Setup] = {}

    @staticmethod
    def of(site: Site) -> Manual:
        return site.note("manual", Manual)

    def section(self, site: Site, facility: Source) -> Setup:
        if facility not in self._sections:
            self._sections[facility] = site.target.setup(facility, Random(0), True)
        return self._sections[facility]

    def survey(self, site: Site) -> Learning:
        """Learn the names of options, flags and variables."""
        if self.is_surveyed:
            return
        base = site.baseline
        unknown_option = yield _try(
            evolve(base, options=(*base.options, Option(PROBE, "1"))), _WATCH
        )
        unknown_flag = yield _try(evolve(base, arguments=(*base.arguments, PROBE)), _WATCH)
        plain = yield _try(base, _WATCH)
        named: dict[Source, list[str]] = {
            Source.OPTION: [
                *words_compared_with(PROBE, unknown_option),
                *site.bench.subject.build.option_names,
            ],
            Source.FLAG: list(words_compared_with(PROBE, unknown_flag)),
            Source.VARIABLE: [lookup.name for lookup in plain.lookups if lookup.kind == "variable"],
        }
        for arm in site.program.arms:
            for origin in arm.origins:
                if origin.name and origin.source in named:
                    named[origin.source].append(origin.name)
        self.names, self.flags, self.variables = (list(dict.fromkeys(n)) for n in named.values())
        self.is_surveyed = True

    def _launch(self, site: Site, usage: Usage, *options: Option) -> Launch:
        base = site.baseline
        if usage.needs:
            setup = self.section(site, usage.needs)
            base = with_files(evolve(base, options=(*base.options, *setup.options)), setup.files)
        if usage.first:
            return evolve(base, options=(*options, *base.options))
        return evolve(base, options=merged_options(site, base.options, options))

    def learn(self, site: Site, name: str) -> Learning:
        """Find where an option may stand and what it may say. This also tries it in wrong ways."""
        if name in self.usages:
            return
        sections = [Usage(needs) for needs in _SECTIONS if needs in site.target.facilities]
        places = [Usage(), *sections, Usage(first=True)]
        for usage in places:
            yield from self._probe(site, name, usage)
            # An option that takes any text may still matter only within a section.
            if usage.lookups or (usage.valid and (usage.needs or PROBE not in usage.valid)):
                break
        usage = max(
            places, key=lambda each: (bool(each.lookups), bool(each.valid), len(each.words))
        )
        for value in dict.fromkeys((*usage.words, *TRIAL_VALUES)):
            if value not in usage.valid:
                yield from self._check(site, name, usage, value)
        if not usage.valid and not usage.words:
            # A parser whose comparisons cannot be seen may want a truth value.
            for value in ("true", "false"):
                yield from self._check(site, name, usage, value)
            usage.words = list(usage.valid)
        self.usages[name] = usage
        good = Option(name, usage.valid[0] if usage.valid else PROBE)
        yield _try(self._launch(site, usage, good, good))
        for signal in site.target.signals[:1]:
            yield _try(self._launch(site, usage, good), None, Signal(signal))

    def _probe(self, site: Site, name: str, usage: Usage) -> Learning:
        execution = yield _try(self._launch(site, usage, Option(name, PROBE)), _WATCH)
        usage.words = list(dict.fromkeys(words_compared_with(PROBE, execution)))[:MAX_WORDS]
        usage.lookups = [lookup.kind for lookup in execution.lookups if PROBE in lookup.name]
        if execution.ending is Ending.FINISHED:
            usage.valid.append(PROBE)
        for value in usage.words[:3] or TRIAL_VALUES[1:2]:
            if not usage.valid or usage.words:
                yield from self._check(site, name, usage, value)

    def _check(self, site: Site, name: str, usage: Usage, value: str) -> Learning:
        execution = yield _try(self._launch(site, usage, Option(name, value)))
        if execution.ending is Ending.FINISHED:
            usage.valid.append(value)
