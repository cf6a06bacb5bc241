"""The user's text stays text, and the user's secrets stay out."""

import json

import pytest
from playwright.sync_api import expect

from coach_mqtt import Mqtt
from coach_plugins.masking import MASK, shown_settings
from coach_plugins.report.secrets import shown_config
from coverage_coach import (
    File,
    Launch,
    Message,
    Open,
    Option,
    Reconfigure,
    Scenario,
    Send,
    Tls,
    WriteFile,
    to_data,
)

HOSTILE = "</script><img src=x onerror=alert(1)><!--"
PASSWORD = "Tr0ub4dor&3-horse"


@pytest.fixture(scope="module")
def own_run(coach_in, tmp_path_factory, mosquitto):
    """A real run from a corpus that has a password and a hostile topic."""
    folder = tmp_path_factory.mktemp("own")
    messages = [
        Message("CONNECT", {"client_id": "c1", "username": "carol", "password": PASSWORD}),
        Message("PUBLISH", {"topic": HOSTILE, "payload": HOSTILE}),
    ]
    (folder / "seed").write_bytes(b"".join(map(Mqtt().encode, messages)))
    coach = coach_in(folder / "campaign")
    coach("run", "mosquitto", "--corpus", folder / "seed", "--budget", "3s", "--jobs", "1")
    return coach.campaign


def test_a_hostile_topic_shows_as_text(visit, own_run):
    page = visit(own_run / "report.html", "scenarios?role=starting")
    page.locator("tbody a").first.click()
    publish = page.locator(".arrow", has_text="PUBLISH")
    publish.locator("summary").click()
    expect(publish.get_by_text(HOSTILE, exact=True)).to_have_count(2)
    expect(page.locator("img")).to_have_count(0)


def test_the_password_of_a_corpus_is_nowhere_in_the_page(own_run, unpacked):
    assert any(PASSWORD in file.read_text() for file in (own_run / "scenarios").iterdir())
    content = json.dumps(unpacked(own_run / "report.html"))
    assert "carol" in content
    assert PASSWORD[:8] not in content
    assert PASSWORD.encode().hex()[:16] not in content


def test_hostile_source_names_and_reasons_show_as_text(visit, altered):
    file = f"src/{HOSTILE} #?%&+é.c"
    report = altered(
        ("UPDATE sources SET text = ? || text, file = ? WHERE file = 'src/conf.c'", HOSTILE, file),
        ("UPDATE lines SET file = ?, function = ? WHERE file = 'src/conf.c'", file, HOSTILE),
        ("UPDATE blockers SET record = json_set(record, '$.reason', ?)", HOSTILE),
        ("UPDATE decisions SET verdict = json_set(verdict, '$.detail', ?)", HOSTILE),
    )
    for address in ("", "regions", "ledger?outcome=rejected"):
        expect(visit(report, address).get_by_text(HOSTILE).first).to_be_visible()
    page = visit(report, "source")
    page.get_by_role("link", name=file, exact=True).click()
    expect(page.locator(".line .text").first).to_contain_text(HOSTILE)
    page.keyboard.press("n")
    expect(page.locator(".panel")).to_contain_text(f"--region '{file}:")
    expect(page.locator("img")).to_have_count(0)


def stored(identity, role, scenario):
    return [
        ("INSERT INTO scenarios VALUES (?, ?)", identity, json.dumps(to_data(scenario))),
        (
            "INSERT INTO corpus SELECT NULL, ?, ?, '', '', 0, id, 0 FROM coverages LIMIT 1",
            identity,
            role,
        ),
    ]


def test_no_kind_of_secret_gets_into_the_page(altered, unpacked):
    def send(kind, **fields):
        return Send("a", Message(kind, fields))

    launch = Launch(
        options=(Option("remote_password", "option-zq1"), Option("password_file", "users")),
        files=(File("users", b"dave:filed-zq2\nrejected:x\n"), File("rules", b"filed-zq3")),
        arguments=("--password", "flag-zq4"),
        variables=(("API_TOKEN", "variable-zq5"),),
    )
    where_they_belong = (
        Open("a", tls=Tls(key="tls-zq6", psk=b"tls-zq7")),
        send("CONNECT", username="dave", password="zq8"),
        send("AUTH", level=5, properties=[["authentication_data", "zq9"]]),
        send("RAW", data="\x10\x7f raw-zq10"),
        send("CONNECT", trailing="zq11", username="dave", password=PASSWORD),
        Reconfigure((Option("bridge_psk", "zq12"),)),
        WriteFile(File("later", b"zq13")),
    )
    copied_by_the_search = (
        send("PUBLISH", topic=f"cut/{PASSWORD[3:12]}", payload="filed-zq2"),
        send("PUBLISH", topic="plain/topic", payload={"hex": f"ff{PASSWORD.encode().hex()}"}),
        send("SUBSCRIBE", filters=[{"topic": "option-zq1/#"}]),
    )
    operands = "with 'zq14' vs 'allow_anonymous', \"z'zq15\" vs 'zq16', 3 vs 4"
    report = altered(
        *stored("one", "starting", Scenario(launch, where_they_belong)),
        *stored("two", "kept", Scenario(Launch(), copied_by_the_search)),
        ("UPDATE decisions SET verdict = json_set(verdict, '$.detail', ?)", operands),
        ("UPDATE blockers SET record = json_set(record, '$.needs', ?)", "`bridge_psk zq17`"),
    )
    parts = unpacked(report)
    assert {"one", "two"} <= parts["diagrams"]["drawn"].keys()
    content = json.dumps(parts, ensure_ascii=False)
    for secret in (*(f"zq{number}" for number in range(1, 10)), PASSWORD[3:12]):
        assert secret not in content
    assert PASSWORD.encode().hex()[:16] not in content
    assert "password_file users" in content
    assert "plain/topic" in content
    assert "rejected" in parts["ledger"]["decisions"]["outcome"]["texts"]
    assert f"with {MASK} vs 'allow_anonymous', {MASK} vs {MASK}, 3 vs 4" in content


@pytest.mark.parametrize(
    ("option", "hidden"),
    [
        ("plugin_opt_db_pw hunter2", True),
        ("plugin_opt_dsn host=db password=hunter2", True),
        ("plugin_opt_url postgres://me:hunter2@db/x", True),
        ("plugin_opt_salt 2bd806c97f0e00af1a1fc3328fa763a9", True),
        ("keyfile key.pem", False),
        ("keepalive_interval 60", False),
        ("address 127.0.0.1:11883 127.0.0.1:11884", False),
    ],
)
def test_options_are_hidden_by_name_or_by_value(option, hidden):
    expected = f"{option.split()[0]} {MASK}" if hidden else option
    assert list(shown_settings({"options": [option]})) == [("options", expected)]
    assert shown_config(f"A key point.\n    {option}") == f"A key point.\n    {expected}"
