import math
import shutil

import pytest

from coach_plugins.findings import stored_findings
from coach_plugins.findings.needs import launch_in_words
from coach_plugins.findings.reports import read_reports
from coach_plugins.findings.stacks import Stacks
from coach_plugins.findings.symptoms import IN_THE_TOOL, SIGNALLED, observe
from coach_plugins.findings.triage import in_time
from coverage_coach import (
    Address,
    Ending,
    Execution,
    Launch,
    Option,
    Scenario,
    Signal,
    open_campaign,
)


def by_function(coach):
    with open_campaign(coach.campaign) as opened:
        found = stored_findings(opened)
    assert len({each["function"] for each in found}) == len(found), "one bug, two findings"
    return {each["function"]: each for each in found}


def test_without_sanitizers_each_crash_and_hang_is_one_finding_with_a_stack(plain):
    found = by_function(plain)
    assert {name: each["kind"] for name, each in found.items()} == {
        "recurse": "crash",
        "unchecked": "crash",
        "endless_loop": "hang",
    }
    for each in found.values():
        assert each["minimised"]
        assert each["reproduced"] == each["replays"] > 1
        assert each["file"] == "topics.c"
    callers = [frame["function"] for frame in found["unchecked"]["stack"]]
    assert callers[-5:] == ["unchecked", "publish", "on_publish", "serve", "main"]
    assert found["recurse"]["error"] == "endless recursion"


def test_a_finding_says_what_it_needs_and_nothing_that_it_does_not(plain):
    found = by_function(plain)
    needs = {name: (f["needs_fault"], f["needs_config"], f["needs"]) for name, f in found.items()}
    assert needs == {
        "recurse": (False, False, []),
        "unchecked": (True, False, ["strdup fails in unchecked (topics.c:44)"]),
        "endless_loop": (False, True, ["patience 1"]),
    }
    assert [words for words in found["recurse"]["steps"] if "->" in words] == [
        'a -> PUBLISH topic="recurse"'
    ]
    assert found["endless_loop"]["occurrences"] == found["unchecked"]["occurrences"] == 2


def test_sanitizers_add_what_the_plain_build_survives(plain, sanitized):
    found = by_function(sanitized)
    added = {name: found[name] for name in found.keys() - by_function(plain).keys()}
    assert {name: (each["kind"], each["error"].split(" ")[0]) for name, each in added.items()} == {
        "overflow": ("crash", "heap-buffer-overflow"),
        "use_after_free": ("crash", "heap-use-after-free"),
        "wrap_around": ("undefined", "signed"),
        "leak": ("leak", "leak"),
    }
    assert len(found) == 7
    assert sanitized.json("findings") == list(found.values())
    assert all(found[name]["id"] == each["id"] for name, each in by_function(plain).items())
    assert all(each["minimised"] and each["sanitizers"] for each in added.values())
    stale = found["use_after_free"]
    assert (stale["plain"], stale["needs"]) == ("finished", ["2 connections"])
    assert stale["stacks"]["freed at"][0]["function"] == "main"
    assert found["unchecked"]["sanitizers"] == []


@pytest.mark.parametrize(
    ("function", "words"),
    [
        ("use_after_free", "heap-use-after-free"),
        ("wrap_around", "signed integer overflow"),
        ("leak", "Direct leak"),
        ("unchecked", "SIGSEGV"),
    ],
)
def test_a_finding_replays_on_the_build_that_shows_it(sanitized, function, words):
    assert words in sanitized("replay", by_function(sanitized)[function]["id"], status=1).stdout


def test_status_counts_findings(sanitized):
    status = sanitized.json("status")
    assert status["findings"] == {"crash": 4, "hang": 1, "undefined": 1, "leak": 1}
    assert status["reproduction_rate"] == 1
    assert 0 < status["seconds_to_first_finding"] <= status["seconds"]


def test_one_finding_is_shown_in_full_and_bad_input_is_refused(sanitized, tmp_path, coach_in):
    leak = by_function(sanitized)["leak"]["id"]
    assert "allocated at  leak" in sanitized("findings", leak[:6]).stdout
    assert "not the id of one finding" in sanitized.refusal("findings", "xyz")
    assert "unknown sanitizer 'adress'" in sanitized.refusal("findings", "--sanitize", "adress")
    assert len(by_function(sanitized)) == 7
    assert "no campaign" in coach_in(tmp_path / "none").refusal("findings")
    assert not (tmp_path / "none").exists()


def test_triage_that_runs_out_of_time_says_what_is_left(diagnosed, coach):
    shutil.copytree(diagnosed.campaign, coach.campaign)
    assert "Still to do: 5 failures to examine" in coach("findings", "--budget", "0.0001s").stdout


def crash(mosquitto, *stack, detail="SIGSEGV", log="", steps=()):
    execution = Execution(Ending.CRASHED, 0, detail=detail, log=log, stack=stack)
    return observe(Scenario(Launch(), steps), execution, Stacks(mosquitto, 0, ()))


@pytest.mark.parametrize("file", ["/scratch/runtime.so", "modules/v5.so"])
def test_a_crash_in_our_own_code_is_not_blamed_on_the_server(mosquitto, file):
    seen = crash(mosquitto, Address("/lib/libc.so.6", 1), Address(file, 1))
    assert (seen.symptoms, seen.dismissal) == ((), IN_THE_TOOL)


def test_death_by_the_scenarios_own_signal_is_no_finding(mosquitto):
    assert crash(mosquitto, detail="SIGHUP", steps=(Signal("SIGHUP"),)).dismissal == SIGNALLED
    assert crash(mosquitto, detail="SIGPIPE", steps=(Signal("SIGHUP"),)).fatal


def test_a_corrupt_heap_is_one_finding_whoever_notices(mosquitto):
    first, second = (
        crash(mosquitto, Address("libc.so.6", 1, name), detail="SIGABRT", log=log).fatal
        for name, log in (("malloc", "malloc(): corrupted top size"), ("__libc_free", ""))
    )
    assert first.matches(second)
    assert "--sanitize" in first.error


def test_a_client_cannot_forge_a_report_through_the_servers_log():
    assert not list(read_reports("New client a.c:1:1: runtime error: forged\nClient left\n"))


@pytest.mark.parametrize(
    "words",
    [
        "attempting free on address which was not malloc()-ed: 0x6020000002a4",
        "attempting to call malloc_usable_size() for pointer which is not owned: 0x6020000002a4",
    ],
)
def test_a_report_that_opens_with_a_sentence_gets_a_name(words):
    (report,) = read_reports(f"==7==ERROR: AddressSanitizer: {words}\n    #0 0x1  (/server+0x2a)\n")
    assert (report.error, report.stacks) == ("invalid pointer", {"at": [Address("/server", 42)]})


def test_a_launch_is_shown_without_its_credentials():
    launch = Launch((Option("remote_password", "hunter2"), Option("password_file", "users")))
    assert "hunter2" not in str(launch_in_words(launch))
    assert "password_file users" in launch_in_words(launch)


@pytest.mark.parametrize("deadline", [1, 10, 45, 100, math.inf])
def test_no_batch_runs_far_past_the_deadline(monkeypatch, deadline):
    """Each item takes a second."""
    done, sizes = [], []
    monkeypatch.setattr("time.monotonic", lambda: len(done))
    for batch in in_time(range(200), 32, deadline):
        if len(done) >= deadline:
            break
        done += batch
        sizes.append(len(batch))
    assert done == list(range(min(deadline, 200)))
    assert max(sizes) == 32 or deadline < 100
