import pytest

from coach_mosquitto.config import BASELINE
from coach_mosquitto.pem import fitting_file
from coach_mosquitto.user_config import read_config
from coverage_coach import CoachError, Ending, Message, format_scenario, in_baseline_harness

ACCEPTED, NOT_AUTHORISED = b"\x20\x02\0\0", b"\x20\x02\0\x05"
TLS = "cafile ca\ncertfile certificate\nkeyfile key\n"


@pytest.fixture
def launch(tmp_path):
    for format in ("ca", "certificate", "key"):
        (tmp_path / format).write_bytes(fitting_file(format).data)
    (tmp_path / "users").write_text("")

    def read(text, encoding="utf-8", **included):
        (tmp_path / "conf.d").mkdir(exist_ok=True)
        for name, content in included.items():
            (tmp_path / "conf.d" / f"{name}.conf").write_text(content)
        (tmp_path / "my.conf").write_text(text, encoding)
        return read_config(tmp_path / "my.conf")

    return read


@pytest.fixture
def answer(executor):
    """What the real broker says to an anonymous client of the baseline harness."""

    def connect(launch):
        scenario = in_baseline_harness(launch, [Message("CONNECT", {"client_id": "c"})])
        execution = executor.replay(scenario)
        assert execution.ending is Ending.FINISHED, execution.log
        return execution.replies[0].data

    return connect


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_way_it_was_saved_does_not_matter(launch, encoding):
    text = "# café\r\n\r\n  listener\t1883   0.0.0.0 \r\n\t# no\r\nallow_anonymous  true \r\nuser x"
    assert launch(text, encoding) == BASELINE


def test_a_production_config_runs_and_touches_nothing_outside(launch, answer, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/mosquitto.db").write_text("not even a database")
    (tmp_path / "my acl").write_text("topic read #\n")
    made = launch(
        f"pid_file {tmp_path}/run.pid\nlog_dest file {tmp_path}/a.log\nlog_dest syslog\n"
        f"persistence true\npersistence_location {tmp_path}/data/\nuser no-such-user\n"
        f"include_dir {tmp_path}/conf.d\n",
        a=f"listener 1883 192.0.2.7\nbind_interface eth9\nacl_file {tmp_path}/my acl\n",
        b=f"listener 1883 broker.example\nlistener 0 {tmp_path}/b.sock\nallow_anonymous true\n",
        c=f"listener 8883 2001:db8::1\n{TLS}capath .\npassword_file /mosquitto/config/users\n",
        d="connection up\naddress cloud.example:8883 192.0.2.9\ntopic # both\n"
        "remote_username me\nremote_password hunter2\nbridge_bind_address 192.0.2.7\n",
    )
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    assert answer(made) == ACCEPTED
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before
    stored = format_scenario(in_baseline_harness(made, []))
    assert "topic read #" in stored
    for outside in (str(tmp_path), "192.0.2.", "2001:", ".example", "hunter2", "eth9"):
        assert outside not in stored


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", ACCEPTED),
        ("listener 1883", NOT_AUTHORISED),
        ("port 1884\nbind_address 192.0.2.7\nallow_anonymous true", ACCEPTED),
        (f"listener 8883\n{TLS}allow_anonymous true", ACCEPTED),
        (f"port 8883\n{TLS}allow_anonymous true", ACCEPTED),
        (f"port 1883\nallow_anonymous true\nlistener 8883\n{TLS}", ACCEPTED),
        (
            f"per_listener_settings true\nlistener 8883\n{TLS}listener 1883\nallow_anonymous true",
            ACCEPTED,
        ),
        (
            f"per_listener_settings true\nlistener 8883\n{TLS}allow_anonymous true\nlistener 1883",
            NOT_AUTHORISED,
        ),
        (
            "listener 1883\nplugin /usr/lib/auth.so\nplugin_opt_login deny\nauth_plugin b.so",
            ACCEPTED,
        ),
    ],
)
def test_the_harness_meets_the_configs_own_rules(launch, answer, text, expected):
    assert answer(launch(text)) == expected


def test_included_files_keep_the_brokers_order(launch, answer):
    made = launch(
        "per_listener_settings true\ninclude_dir conf.d",
        B="listener 1884\n",
        a=f"listener 8883\n{TLS}listener 1883\nallow_anonymous true\ninclude_dir /not/read\n",
    )
    assert answer(made) == ACCEPTED


def test_files_of_one_name_stay_apart(launch, tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other/users").write_text("user a\n")
    made = launch("password_file users\nacl_file other/users\npsk_file ./users")
    copies = {file.name: file.data for file in made.files}
    assert [copies[option.value] for option in made.options[:3]] == [b"", b"user a\n", b""]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nacl_file /no/such/acl", r"my\.conf:2: acl_file: /no/such/acl does not exist"),
        ("include_dir gone", "include_dir: gone does not exist"),
        ("include_dir users", "users is not a folder"),
        ("acl_file conf.d", "not a regular file"),
        ('{"listener": 1883}', r"my\.conf:1: not a line of a mosquitto config"),
        ("#" * (2 << 20), "larger than the limit"),
    ],
    ids=range(6),
)
def test_a_mistake_is_named(launch, text, message):
    with pytest.raises(CoachError, match=message):
        launch(text)
