"""Choosing plugins and their settings, from coach.toml, variables and the command line."""

from pathlib import Path

import pytest

from coverage_coach import CoachError
from coverage_coach.composing.composition import Composition, Request

TUNED = """
@frozen
class Own:
    depth: int = field(default=1, validator=validators.ge(0))
    share: float = 0.5
    loud: bool = False
    label: str = ""
    words: tuple[str, ...] = ()
    limit: int | None = None
    token: str = field(default="", repr=False)

SETTINGS = Own

@hookimpl
def coach_review(own_settings):
    yield repr(own_settings)
"""
SERVER = 'protocol = "mqtt"\nbuild = "make"\nlaunch = "server"\n'


@pytest.fixture(autouse=True)
def tuned(install):
    install("importer", "tuned", TUNED)


def settings(*assignments, target="mosquitto"):
    return Composition(target, Request(assignments=assignments)).plugins.settings["tuned"]


def test_text_becomes_each_type_and_reaches_the_hook():
    given = ("depth=3", "share=1", "loud=True", "label=007", "words=a, b", "limit=9", "token=hush")
    request = Request(["tuned"], assignments=[f"tuned.{each}" for each in given])
    composition = Composition("mosquitto", request)
    seen = "Own(depth=3, share=1.0, loud=True, label='007', words=('a', 'b'), limit=9)"
    assert composition.collect("coach_review", str) == [("tuned", seen)]
    recorded = composition.recorded_settings()
    assert "tuned.depth=3" in recorded and "hush" not in str(recorded)


def test_the_command_line_overrides_variables_which_override_the_file(monkeypatch):
    Path("coach.toml").write_text("[settings.tuned]\r\ndepth = 2\r\nwords = ['a']", "utf-16")
    assert (settings().depth, settings().words) == (2, ("a",))
    monkeypatch.setenv("COACH_TUNED_DEPTH", "3")
    assert settings().depth == 3
    assert settings("tuned.depth=4").depth == 4


def test_a_servers_file_is_for_that_server_alone():
    Path("coach.toml").write_text(SERVER + "[settings.tuned]\ndepth = 2")
    assert settings(target="./coach.toml").depth == 2
    assert settings().depth == 1


def test_a_campaign_opens_when_its_file_names_a_plugin_that_is_gone():
    Path("coach.toml").write_text(SERVER + 'plugins = ["gone"]\n[settings.gone]\na = 1')
    assert Composition("./coach.toml").grammar.openings()
    with pytest.raises(CoachError, match="unknown plugin 'gone'"):
        Composition("./coach.toml", Request())


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("tuned.depth=many", "--set tuned.depth: expected a whole number"),
        ("tuned.depth=-1", "'depth' must be >= 0"),
        ("tuned.loud=2", "expected true or false"),
        ("tuned.share=half", "expected a number"),
        ("tuned.dept=1", "no such setting; did you mean 'depth'"),
        ("tunde.depth=1", "unknown plugin 'tunde'; did you mean 'tuned'"),
        ("seed.depth=1", "it takes none"),
        ("gcov.depth=1", "it takes none"),
        ("depth=1", "PLUGIN.SETTING=VALUE"),
        ("llm.url=http://127.0.0.1/v1", "needs COACH_LLM_MODEL or --set llm.model"),
    ],
)
def test_a_mistake_on_the_command_line_is_named(assignment, message):
    with pytest.raises(CoachError, match=message):
        settings(assignment)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[settings.tuned]\ndepth = 1.5", "settings.tuned.depth: expected a whole number"),
        ("[settings.tuned]\nwords = [1]", "settings.tuned.words: expected text"),
        ("[settings]\ndepth = 1", "go in a table"),
        ("plugin = ['seed']", "did you mean 'plugins'"),
        ("without = 1", "must be a list of names"),
        ("without = [", "not valid TOML"),
    ],
)
def test_a_mistake_in_the_file_is_named(text, message):
    Path("coach.toml").write_text(text)
    with pytest.raises(CoachError, match=f"coach.toml: .*{message}"):
        settings()
