"""Guards that only a different launch, or a call that fails, gets past."""

from collections.abc import Iterator

from coach_plugins.classifiers.hypotheses import Hypothesis, hypotheses
from coverage_coach import BlockerClass, Case, Evidence, Origin, Source, hookimpl

_SETTING = "{0.depends_on} {1}{0.writer}"
#: The subtype, the reason and what is needed. {1} is the origin's name in running text.
_WORDS = {
    Source.OPTION: ("config", _SETTING, "{1} set so that {0.case.goal}"),
    Source.FILE: ("file", _SETTING, "{1} written so that {0.case.goal}"),
    Source.FLAG: ("flag", _SETTING, "{1} given so that {0.case.goal}"),
    Source.VARIABLE: ("variable", _SETTING, "{1} set so that {0.case.goal}"),
    Source.RESTART: (
        "restart",
        "{0.depends_on} state that an earlier process saved{0.writer}, and each run starts afresh",
        "a restart on saved state for which {0.case.goal}",
    ),
    Source.PEER: (
        "peer",
        "{0.depends_on} a connection that the server itself makes{0.writer}",
        "a peer for the server to dial",
    ),
    Source.TLS: ("tls", "{0.depends_on} TLS{0.writer}", "TLS set up so that {0.case.goal}"),
    Source.FRAMING: (
        "framing",
        "{0.depends_on} WebSocket frames or a PROXY header around the messages{0.writer}",
        "a listener and a client that wrap the messages so that {0.case.goal}",
    ),
    Source.MODULE: (
        "module",
        "{0.depends_on} a loaded module{0.writer}",
        "a module that sees to it that {0.case.goal}",
    ),
    Source.CALL: ("fault", "{0.case.goal} when {1} fails{0.writer}", "{1} to fail"),
}
#: With a name, and without.
_NAMES = {
    Source.OPTION: ("the option `{}`", "the config"),
    Source.FILE: ("the file that `{}` names", "a side file"),
    Source.FLAG: ("the flag `{}`", "the command line"),
    Source.VARIABLE: ("the environment variable `{}`", "the environment"),
    Source.CALL: ("{}()", "a library call"),
}
_FACILITIES = {
    Source.PEER: "a peer for the server to dial",
    Source.TLS: "TLS",
    Source.FRAMING: "a wrapped connection",
    Source.MODULE: "a loaded module",
    Source.RESTART: "a restart on saved state",
}


@hookimpl
def coach_classify(case: Case) -> Iterator[Evidence]:
    if case.arm.usual and not case.origins:
        yield from _by_leaving_out(case)
    for found in hypotheses(case, _WORDS):
        origin = found.origin
        named, nameless = _NAMES.get(origin.source, ("", ""))
        name = named.format(origin.name) if origin.name else nameless
        subtype, *phrases = _WORDS[origin.source]
        reason, needs = (each.format(found, name) for each in phrases)
        if origin.source in _NAMES and origin.source is not Source.CALL and origin.name:
            had = origin.name in _given(case)
            reason += f", which the baseline launch {'sets otherwise' if had else 'does not set'}"
        if origin.source is Source.OPTION and (facility := _facility(case, origin)):
            subtype, needs = _WORDS[facility][0], f"{_FACILITIES[facility]}, with {needs}"
        yield found.evidence(BlockerClass.ENVIRONMENT, subtype, reason, needs)


def _given(case: Case) -> set[str]:
    launch = case.subject.target.baseline()
    return {*(option.name for option in launch.options), *launch.arguments, *dict(launch.variables)}


def _by_leaving_out(case: Case) -> Iterator[Evidence]:
    """The default takes this arm, but the baseline launch may have a setting that does not."""
    arms, given = case.subject.program.arms, _given(case)
    for origin in (origin for arm in case.guard.arms for origin in arms[arm].origins):
        if origin.source in (Source.OPTION, Source.FLAG) and origin.name in given:
            found, name = Hypothesis(case, origin), _NAMES[origin.source][0].format(origin.name)
            reason = f"{found.depends_on} {name}{found.writer}, which the baseline launch has"
            subtype = _WORDS[origin.source][0]
            yield found.evidence(
                BlockerClass.ENVIRONMENT, subtype, reason, f"a launch without {name}"
            )
            return


def _facility(case: Case, option: Origin) -> Source | None:
    """What else has to be there for an option to have its effect, such as a peer to dial."""
    same_write = (origin.source for origin in case.origins if origin.line == option.line)
    return next((source for source in same_write if source in _FACILITIES), None)
