"""A scenario's launch, and what it takes beyond the baseline harness, in words."""

from coach_plugins.findings.faults import injections
from coach_plugins.findings.records import Frame, Needs
from coach_plugins.masking import shown_settings
from coverage_coach import (
    Accept,
    Launch,
    Open,
    Option,
    Reconfigure,
    Restart,
    Scenario,
    Signal,
    Stall,
    Wait,
    WriteFile,
    to_data,
)

#: The search tries values of thousands of characters. The scenario's file has them whole.
LONGEST_SETTING = 80


def _clipped(words: str) -> str:
    return words if len(words) <= LONGEST_SETTING else f"{words[: LONGEST_SETTING - 3]}..."


def launch_in_words(launch: Launch) -> tuple[str, ...]:
    """Without credentials."""
    settings = list(shown_settings(to_data(launch)))
    arguments = " ".join(words for part, words in settings if part == "arguments")
    return (
        *(_clipped(words) for part, words in settings if part != "arguments"),
        *(f"the file {file.name}" for file in launch.files),
        *([f"the arguments {_clipped(arguments)}"] if arguments else []),
    )


def missing_options(launch: Launch, baseline: Launch) -> list[Option]:
    names = {option.name for option in launch.options}
    return [option for option in baseline.options if option.name not in names]


def _beyond(launch: Launch, baseline: Launch) -> list[str]:
    added = Launch(
        tuple(option for option in launch.options if option not in baseline.options),
        tuple(file for file in launch.files if file not in baseline.files),
        () if launch.arguments == baseline.arguments else launch.arguments,
        tuple(each for each in launch.variables if each not in baseline.variables),
    )
    missing = (f"no {option.name}" for option in missing_options(launch, baseline))
    return [*launch_in_words(added), *missing]


def needs_of(scenario: Scenario, baseline: Launch, failed_at: Frame | None = None) -> Needs:
    """`failed_at` is the call that its last fault fails."""
    faults = [f"{each.fault.function} fails" for each in injections(scenario)]
    if failed_at:
        faults[-1] += f" in {failed_at.function} ({failed_at})"
    config = _beyond(scenario.launch, baseline)
    connections = sum(isinstance(step, Open) for step in scenario.steps)
    harness = [f"{connections} connections"] if connections > 1 else []
    for step in scenario.steps:
        match step:
            case Reconfigure():
                config.append("a changed config")
            case WriteFile():
                config.append(f"a changed file {step.file.name}")
            case Accept():
                harness.append("a peer")
            case Open(tls=tls) if tls:
                harness.append("TLS")
            case Wait():
                harness.append("time to pass")
            case Signal():
                harness.append(step.name)
            case Restart():
                harness.append("a restart")
            case Stall():
                harness.append("a client that stops reading")
    return Needs(tuple(faults), tuple(dict.fromkeys(config)), tuple(dict.fromkeys(harness)))
