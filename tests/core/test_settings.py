"""What a program may pass to the Python interface."""

import re
from pathlib import Path

import pytest

from coverage_coach import CoachError, Settings, open_campaign
from coverage_coach.running import run


@pytest.mark.parametrize("name", ["campaign", "source", "config", "coverage", "ignore"])
def test_a_path_may_be_text(name):
    assert getattr(Settings("mosquitto", **{name: "a/b"}), name) == Path("a/b")


def test_a_description_may_be_a_path():
    assert Settings(Path("server/coach.toml")).target == "server/coach.toml"


@pytest.mark.parametrize(
    "name", ["regions", "build_arguments", "plugins", "without", "assignments", "sanitize"]
)
@pytest.mark.parametrize("given", ["one", ["one"], ("one",)])
def test_a_repeatable_option_may_be_one_item(name, given):
    assert getattr(Settings("mosquitto", **{name: given}), name) == ("one",)


@pytest.mark.parametrize("given", ["queue", Path("queue"), ["queue"], (Path("queue"),)])
def test_the_corpus_may_be_one_path(given):
    assert Settings("mosquitto", corpus=given).corpus == (Path("queue"),)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("budget", value) for value in (0, -1, float("nan"), float("inf"), "10m", None)),
        *(("executions", value) for value in (0, -1, 1.5, "100")),
        *(("jobs", value) for value in (0, 257, 1.5, "2", None)),
    ],
)
def test_a_bad_number_is_refused_by_name(name, value):
    with pytest.raises(CoachError, match=f"^{name} must be .*, not {re.escape(repr(value))}$"):
        Settings("mosquitto", **{name: value})


@pytest.mark.parametrize("name", ["source", "corpus", "config", "coverage", "ignore"])
def test_a_missing_file_is_named(name, mosquitto, tmp_path):
    missing = str(tmp_path / "missing")
    with pytest.raises(CoachError, match=re.escape(missing)):
        run(Settings("mosquitto", tmp_path / "out", executions=1, **{name: missing}))


def test_a_campaign_is_made_and_opened_by_its_name(mosquitto, tmp_path):
    folder = str(tmp_path / "out")
    with pytest.raises(CoachError, match="there is no campaign"), open_campaign(folder):
        pass
    run(Settings("mosquitto", folder, regions="src/subs.c", executions=1))
    for write in (False, True):
        with open_campaign(folder, write) as campaign:
            assert campaign.status()["lines"]["baseline"] > 0
