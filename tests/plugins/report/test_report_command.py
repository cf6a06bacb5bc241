import os
import re

import pytest
from playwright.sync_api import expect

from coach_plugins.report import decisions
from coach_plugins.report.timeline import last_stretch
from coverage_coach import Progress
from coverage_coach.storage.ledger import writing


def test_a_run_leaves_the_page_that_the_command_writes(finished, report, unpacked, tmp_path):
    assert str(report) in finished.summary
    destination = tmp_path / "new folder" / "page.html"
    finished("report", destination)
    written, left = unpacked(destination), unpacked(report)
    # `coach advise` may have refined the advice since the run.
    assert written["overview"].pop("advice")
    assert left["overview"].pop("advice")
    assert written == left


def test_it_replaces_an_earlier_report_and_nothing_else(finished, report, tmp_path):
    earlier, own = tmp_path / "earlier.html", tmp_path / "index.html"
    earlier.write_text(report.read_text()[:2000])
    own.write_text("mine")
    finished("report", earlier)
    assert earlier.read_text().endswith("</html>\n")
    assert "is no earlier" in finished.refusal("report", own)
    assert "Is a directory" in finished.refusal("report", tmp_path)
    assert "cannot write" in finished.refusal("report", own / "page.html")
    assert own.read_text() == "mine"
    assert sorted(tmp_path.iterdir()) == [earlier, own]


def test_without_the_build_only_the_advice_is_missing(finished, report, unpacked, visit, tmp_path):
    cache, destination = tmp_path / "empty cache", tmp_path / "page.html"
    finished("report", destination, env=os.environ | {"COACH_CACHE": str(cache)})
    assert not cache.exists()
    whole = unpacked(report)
    assert unpacked(destination) == whole | {"overview": whole["overview"] | {"advice": None}}
    expect(visit(destination).locator(".command").first).to_contain_text("coach advise")


def test_a_diagnosis_alone_has_a_page(coach, visit, mosquitto):
    coach("diagnose", "mosquitto", "--budget", "1s", "--jobs", "1")
    report = coach.campaign / "report.html"
    expect(visit(report).locator("h1")).to_contain_text("The starting corpus covers")
    expect(visit(report, "ledger?outcome=accepted").locator(".nothing")).to_be_visible()
    page = visit(report, "regions")
    page.locator("tbody a").first.click()
    expect(page.locator(".panel")).to_contain_text("Attempts (0)")


def test_a_plateau_is_marked_on_the_chart(altered, visit):
    idle = (
        "INSERT INTO progress SELECT id + 1, run, seconds * 10, executions, lines,"
        " lines_without_faults, branches, branches_without_faults FROM progress"
        " ORDER BY id DESC LIMIT 1"
    )
    expect(visit(altered([idle])).locator(".chart .plateau")).to_be_visible()


@pytest.mark.parametrize(
    ("curve", "stretch"),
    [
        ({0: 100, 10: 1090, 50: 1100, 100: 1100}, (10, 10, True)),
        ({0: 100, 50: 600, 80: 900, 100: 1100}, (75, 500, False)),
        ({0: 100, 10: 1000, 99: 1000, 100: 1100}, (75, 100, False)),
        ({2: 100}, (1.5, 0, False)),
    ],
)
def test_a_plateau_is_a_long_stretch_that_adds_little(curve, stretch, tmp_path):
    with writing(tmp_path) as ledger:
        ledger.extend("progress", 8, ((None, 1, at, 0, n, n, 0, 0) for at, n in curve.items()))
        assert tuple(last_stretch(Progress(ledger)).values()) == stretch


def test_a_long_ledger_is_cut_and_its_attempts_still_count(altered, visit, campaign, monkeypatch):
    monkeypatch.setattr(decisions, "NEWEST_LISTED", 5)
    tried = next(campaign.decisions("outcome = 'rejected' AND kind = 'line'"))
    again = (
        "INSERT INTO decisions SELECT NULL, run, seconds, deficit, arm, blocker, outcome, reason,"
        " intervention, verdict, plugins FROM decisions WHERE id = ?"
    )
    report = altered(*[(again, tried["number"])] * 500)
    place = f"{tried['file']}:{tried['line']}"
    attempts = len(campaign.explain([place])[0]["attempts"]) + 500
    expect(visit(report, f"source/{place}").locator(".panel")).to_contain_text(
        f"Attempts ({attempts})"
    )
    said = visit(report, "ledger").locator("main").text_content()
    left_out = int(re.search(r"without (\d+) old rejections", said)[1])
    assert 495 <= left_out < 495 + campaign.status()["verdicts"]["rejected"]
