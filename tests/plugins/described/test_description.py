"""Reading a coach.toml, and the config in it."""

from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coach_plugins.described import DescribedServer
from coach_plugins.described.syntax import Syntax
from coverage_coach import PEER_PORT, CoachError, File, Launch, Option, Repair, Source
from coverage_coach.composing.composition import Composition, Request
from coverage_coach.model.serial import from_json, to_json

LEAST = 'protocol = "mqtt"\nbuild = "make"\nlaunch = "server -c {config} -p {port}"\n'
CONFIG = '[config]\noption = "{name} = {value}"\ntemplate = """\nport = {port}\nname = é\n"""\n'
EXAMPLE = Path(__file__).parents[3] / "docs/examples/mosquitto/coach.toml"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "coach.toml"


def described(path, text):
    path.write_text(text)
    return DescribedServer(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "  \r\n", "\n\xa0"])
def test_it_reads_the_same_however_it_was_saved(path, encoding, newline):
    path.write_bytes((LEAST + CONFIG).replace("\n", newline).encode(encoding))
    options = (Option("port", "10000"), Option("name", "é"))
    arguments = ("-c", "server.conf", "-p", "10000")
    assert DescribedServer(path).baseline() == Launch(options, (), arguments)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("build = ", "not valid TOML"),
        (LEAST.replace("launch", "lunch"), "unknown key `lunch`; did you mean `launch`"),
        (LEAST.replace('build = "make"', ""), "the key `build` is missing"),
        (LEAST + 'port = "1883"', "`port` must be a whole number, not '1883'"),
        (LEAST + "port = true", "`port` must be a whole number"),
        (LEAST + "port = 70000", "from 1 to 65535"),
        (LEAST + "without = [1]", "`without` must be text in quotes"),
        (LEAST + 'config = "a.conf"', "`config` must be a table"),
        (LEAST + "[config]\nport = 1", "`config.port`; it belongs at the top"),
        (LEAST + '[config]\noption = "{name}"', "must have {name} and then {value}"),
        (LEAST + '[config]\nname = "../a"', "`config.name`"),
        (LEAST + '[roots]\nreads = ["f"]', "unknown role `roots.reads`; did you mean `read`"),
        (LEAST + '[facilities.tls]\nconfig = "a"', "need `config.option`"),
        (LEAST + CONFIG + '[facilities.ssl]\nconfig = "a"', "unknown facility"),
        (LEAST + '[environment]\nLD_PRELOAD = "a"', "cannot set LD_PRELOAD"),
        (LEAST + 'signals = ["HUP"]', "did you mean `SIGHUP`"),
        (LEAST + 'cannot = ["fly"]', "unknown ability `fly`; known: faults"),
        (LEAST + 'files = ["absent"]', "absent, which does not exist"),
        (LEAST + 'files = ["../coach.toml"]', "not in its own folder"),
        (LEAST.replace('"server', '"/usr/sbin/server'), "by its path inside the source"),
        (LEAST.replace('"server', '"cd build && server'), "with no shell"),
        (LEAST.replace('"server', "\"'server"), "not a command line"),
    ],
)
def test_a_mistake_is_named_with_its_file(path, text, message):
    with pytest.raises(CoachError) as refusal:
        described(path, text)
    assert str(refusal.value).startswith(f"{path}: ")
    assert message in str(refusal.value)


def test_a_config_in_any_other_syntax_is_a_file_as_it_stands(path):
    (path.parent / "keys").mkdir()
    (path.parent / "keys/a").write_text("secret")
    text = LEAST + 'files = ["keys", "db/"]\n[config]\ntemplate = \'{"ports": {"a": {port}}}\''
    target = described(path, text)
    assert target.baseline().files == (
        *(File("keys/", b""), File("keys/a", b"secret"), File("db/", b"")),
        File("server.conf", b'{"ports": {"a": 10000}}'),
    )
    assert Repair.SET_OPTION in target.cannot


def test_blocks_and_headings_stay_whole_through_the_ledger():
    text = "[a b]\nlisten {\n  port 1\n}\nlog  debug all\n# note\n\nquiet\n"
    syntax = Syntax("{name} {value}")
    launch = from_json(to_json(Launch(syntax.parse(text))), Launch)
    assert [option.name for option in launch.options] == ["", "", "log", ""]
    assert syntax.render(launch.options) == b"[a b]\nlisten {\n  port 1\n}\nlog debug all\nquiet\n"


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.sampled_from(["{name} {value}", "{name}={value}", "{name}: {value}", "set {name} {value};"]),
    st.lists(st.builds(Option, st.text("ab_", min_size=1), st.from_regex(r"\A[!-~]+( [!-~]+)?\Z"))),
)
def test_options_survive_being_written_and_read(form, options):
    syntax = Syntax(form)
    assert syntax.parse(syntax.render(options).decode()) == tuple(options)


def test_a_users_config_brings_the_files_that_it_names(path):
    (path.parent / "users").write_text("a:b")
    (path.parent / "mine.conf").write_text("port=1\npasswords=users\n")
    launch = described(path, LEAST + CONFIG).read_config(path.parent / "mine.conf")
    assert launch.options == (Option("port", "1"), Option("passwords", "users"))
    assert launch.files == (File("users", b"a:b"),)


def test_the_example_declares_facilities_in_thirty_lines():
    assert len(EXAMPLE.read_text().splitlines()) <= 30
    target = DescribedServer(EXAMPLE)
    peer, tls = (target.setup(each, Random(0), True) for each in (Source.PEER, Source.TLS))
    assert peer.dials and Option("address", f"127.0.0.1:{PEER_PORT}") in peer.options
    assert tls.tls and {option.value for option in tls.options} == {f.name for f in tls.files}


def test_the_command_line_overrides_its_choice_of_plugins(path):
    path.write_text(LEAST + 'without = ["faults", "solver"]')

    def inactive(**choice):
        plugins = Composition(str(path), Request(**choice)).describe()
        return {plugin.name for plugin in plugins if not plugin.active}

    assert {"faults", "solver"} <= inactive()
    assert "faults" not in inactive(only=["faults"])
