import math
import shutil
from pathlib import Path

import pytest
from attrs import evolve

from coach_plugins.execution import limits
from coach_plugins.findings.triage import triage
from coverage_coach import (
    Close,
    Fault,
    Launch,
    Message,
    Open,
    Option,
    Scenario,
    Send,
    format_scenario,
    open_campaign,
)

TOY = Path(__file__).with_name("toy")
LAUNCH = Launch((Option("port", "10000"),), arguments=("server.conf",))


def publish(topic, payload="", on="a"):
    return Send(
        on, Message("PUBLISH", {"topic": topic} | ({"payload": payload} if payload else {}))
    )


def scenario(*steps, options=()):
    """With a second client and an option that have nothing to do with anything."""
    noise = (Open("z"), Send("z", Message("CONNECT")), publish("noise", on="z"))
    launch = evolve(LAUNCH, options=(*LAUNCH.options, Option("colour", "1"), *options))
    return Scenario(launch, (*noise, Open("a"), Send("a", Message("CONNECT")), *steps, Close("a")))


PATIENT = (Option("patience", "1"),)
#: Neither the short copy nor the stale pointer goes wrong as it is played here.
INPUTS = {
    "short-copy": scenario(publish("overflow", "x")),
    "stale": scenario(Open("b"), publish("own", on="b"), publish("own")),
    "spin": scenario(publish("spin"), options=PATIENT),
    "spin-too": scenario(publish("spin/too"), options=PATIENT),
    "unchecked-1": scenario(Fault("strdup"), publish("u1")),
    "unchecked-2": scenario(Fault("strdup"), publish("u2")),
    "recurse": scenario(publish("recurse")),
    "leak": scenario(publish("leak")),
    "wrap": scenario(publish("wrap", "xyz")),
    "greet": scenario(publish("greet", "hello")),
    "checked": scenario(Fault("calloc"), Open("c")),
}


@pytest.fixture(scope="session")
def diagnosed(tmp_path_factory, coach_in):
    """The toy's campaign, from inputs that show each bug, before any triage. Copy it."""
    folder = tmp_path_factory.mktemp("toy")
    (folder / "inputs").mkdir()
    for name, each in INPUTS.items():
        (folder / "inputs" / f"{name}.json").write_text(format_scenario(each))
    coach = coach_in(folder / "campaign")
    coach(
        *("diagnose", TOY / "coach.toml", "--corpus", folder / "inputs", "--jobs", "1"),
        *("--budget", "0.1s", "--without", "findings,report"),
    )
    return coach


@pytest.fixture(scope="session")
def triaged(tmp_path_factory, coach_in, diagnosed):
    """Gives a copy of a campaign, triaged to the end with little patience for hangs."""

    def make(*sanitizers, start=diagnosed):
        coach = coach_in(tmp_path_factory.mktemp("triaged") / "campaign")
        shutil.copytree(start.campaign, coach.campaign)
        with pytest.MonkeyPatch.context() as patch, open_campaign(coach.campaign, True) as opened:
            patch.setattr(limits, "REPLAY", evolve(limits.REPLAY, busy_seconds=0.3))
            triage(opened, opened.subject(), sanitizers, math.inf)
        return coach

    return make


@pytest.fixture(scope="session")
def plain(triaged):
    return triaged()


@pytest.fixture(scope="session")
def sanitized(triaged, plain):
    return triaged("address", "undefined", start=plain)


@pytest.fixture
def edited(tmp_path):
    """Gives a copy of the toy's source with texts replaced in topics.c."""

    def edit(*pairs):
        source = shutil.copytree(TOY, tmp_path / "source", dirs_exist_ok=True)
        text = (source / "topics.c").read_text()
        for old, new in pairs:
            assert old in text
            text = text.replace(old, new, 1)
        (source / "topics.c").write_text(text)
        return source

    return edit
