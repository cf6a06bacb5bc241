import json
import subprocess
from xml.etree import ElementTree

import pytest


@pytest.fixture
def check(tmp_path):
    """Gives the JSON, the JUnit failures' messages and the Markdown."""

    def run(coach, *arguments, status):
        files = ("--junit", tmp_path / "out" / "check.xml", "--markdown", tmp_path / "check.md")
        done = coach("check", *arguments, *files, "--jobs", "1", "--json", status=status)
        suite = ElementTree.parse(files[1]).find("testsuite")
        failures = [failure.get("message") for failure in suite.iter("failure")]
        assert (int(suite.get("tests")), int(suite.get("failures"))) == (len(suite), len(failures))
        assert bool(failures) == bool(status)
        return json.loads(done.stdout), failures, files[3].read_text()

    return run


def test_the_unchanged_broker_passes_with_the_campaigns_coverage(finished, check):
    result, _, summary = check(finished, status=0)
    assert result["lines"]["covered"] == finished.json("status")["lines"]["covered"]
    assert "the check passed" in summary


def test_moved_lines_and_a_moved_fault_pass(plain, edited, check):
    source = edited(("#include <limits.h>", "/* moved */\n\n\n#include <limits.h>"))
    (source / "topics.c").rename(source / "subjects.c")
    main = source / "main.c"
    earlier_call = "if (poll(fds, used, -1) <= 0) continue;"
    assert earlier_call in main.read_text()
    main.write_text(
        main.read_text().replace(earlier_call, earlier_call + "\nfree(calloc(1, used));")
    )
    result, *_ = check(plain, "--source", source, "--fail-under", "50%", status=0)
    assert result["new_lines"] == {"covered": 1, "total": 1}
    assert [each["shows"] for each in result["known_findings"]] == [True] * 3


def test_a_changed_guard_reopens_its_region(plain, edited, check):
    source = edited(("if (size == 5) {", "if (size == 6) { /* ``` <b> \x01 */"))
    result, failures, summary = check(plain, "--source", source, status=1)
    (region,) = result["reopened"]
    assert (region["function"], region["lines"]) == ("greet", 2)
    assert region["guard_was"] == "if (size == 5) {"
    assert failures == ["reopened: 2 lines in greet"]
    assert "\n````text\n" in summary


def test_a_guard_that_leaves_its_region_without_code_reopens_it(plain, edited, check):
    source = edited(("if (size == 5) {", "if (0) {"), ("sink = INT_MAX - 1 + size;", ""))
    _, failures, _ = check(plain, "--source", source, status=1)
    assert failures == ["reopened: 2 lines in greet"]


def test_a_new_crash_fails_and_a_fixed_one_is_noticed(plain, edited, check):
    source = edited(("sink = 5;", "sink = owner->fd;"), ("recurse(depth + 1);", ""))
    result, failures, summary = check(plain, "--source", source, status=1)
    assert failures == ["new crash: SIGSEGV in greet"]
    assert [each["shows"] for each in result["known_findings"]].count(False) == 1
    assert "no longer shown" in summary


def test_sanitizers_fail_only_on_what_is_new(sanitized, edited, check):
    source = edited(("sink = 5;", "sink = malloc(5) != NULL;"))
    _, failures, _ = check(
        sanitized, "--source", source, "--sanitize", "address,undefined", status=1
    )
    assert failures == ["new leak: leak of 5 bytes in greet"]


def test_the_threshold(plain, check):
    _, failures, _ = check(plain, "--fail-under", "99.5", status=1)
    assert failures[0].endswith("under 99.5%")
    assert "not a percentage" in plain.refusal("check", "--fail-under", "nan")


def test_a_run_on_a_change_closes_it_and_finds_its_bug(edited, coach):
    source = edited()
    identity = ("-c", "user.name=t", "-c", "user.email=t@example.org")
    for command in (["init"], ["add", "."], ["commit", "-m", "start"]):
        subprocess.run(["git", *identity, *command], cwd=source, check=True, capture_output=True)
    added = 'if (!strcmp(topic, "fresh"))\n        sink = malloc(3) != NULL;\n    '
    edited(('if (!strcmp(topic, "greet"))', added + 'if (!strcmp(topic, "greet"))'))

    summary = coach(
        *("run", source / "coach.toml", "--source", source, "--changed-since", "HEAD"),
        *("--sanitize", "address", "--budget", "2m", "--jobs", "1"),
    ).stdout

    assert coach.json("status")["stop_reason"] == "closed"
    assert "Findings: " in summary
    assert "publish" in [each["function"] for each in coach.json("findings", "--recorded")]
