import json
import re
import shutil
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coach_plugins.agents.desk import Desk
from coach_plugins.agents.guards import guard_trace
from coach_plugins.agents.paging import PAGE_CHARACTERS, paged, pages_of
from coach_plugins.agents.toolbox import Toolbox
from coverage_coach import CoachError, Outcome, Scenario, coverage_of, open_campaign
from coverage_coach.storage import queries


def test_a_scenario_file_is_played_and_then_known_by_its_id(
    fresh_campaign, subscribing, bad_qos, tmp_path
):
    coach = fresh_campaign()
    stored = json.loads(next((coach.campaign / "scenarios").iterdir()).read_text())
    (path := tmp_path / "mine.json").write_text(json.dumps(stored | subscribing(1)), "utf-16")
    done = coach("coverage", path, "--toward", bad_qos)
    assert "step 2: 1 vs 2" in done.stdout
    view = coach("coverage", done.stderr.partition(":")[0], bad_qos).stdout
    assert re.search(rf"^- +{bad_qos.partition(':')[2]} \|", view, re.M)
    assert "nothing has the id" in coach.refusal("coverage", "0123456789abcdef")


def test_the_whole_campaign_agrees_with_status(finished):
    lines = finished.json("status")["lines"]
    expected = f"{lines['covered']:,} of {lines['total']:,} lines ran"
    assert finished("coverage", "campaign").stdout.startswith(expected)


def test_the_closest_scenario_gets_to_each_deficits_guard(finished):
    with Desk(finished.campaign) as desk:
        corpus, covered = desk.corpus(), desk.covered()
        program = desk.subject.program
        guarded = [record for record in desk.open_deficits() if record["guard"]]
        assert len(guarded) > 100
        for record in guarded[:: len(guarded) // 25]:
            deficit = desk.deficit(record["deficit"])
            doorstep = program.blocks[program.guards[program.arms[deficit.arm].guard].block]
            entry = desk.routes.closest(deficit, corpus, covered)
            assert entry.coverage & coverage_of(doorstep.probes), record
            trace = guard_trace(desk, desk.played("campaign"), deficit)
            assert trace.closest.guard == "{file}:{line}".format_map(record["guard"])


def test_the_cache_is_used_and_survives_damage(fresh_campaign):
    folder = fresh_campaign().campaign
    with Desk(folder) as desk:
        scenario = Scenario(desk.subject.target.baseline())
        first = desk.play(scenario)
        path = folder / "trials" / f"{first.id}.json"
        written = path.stat().st_ino
        assert desk.play(scenario) == first and path.stat().st_ino == written
        for damage in ("", "{}", path.read_text()[:100]):
            path.write_text(damage)
            assert desk.play(scenario) == first


def test_a_campaign_that_was_replaced_is_noticed(fresh_campaign, finished):
    folder = fresh_campaign().campaign
    with Desk(folder) as desk:
        shutil.rmtree(folder)
        shutil.copytree(finished.campaign, folder)
        with pytest.raises(CoachError, match="restart this server"):
            desk.corpus()


def test_submissions_follow_what_others_write(fresh_campaign, subscribing, bad_qos, monkeypatch):
    coach = fresh_campaign()
    with Desk(coach.campaign) as one, Desk(coach.campaign) as other:
        first, second = Toolbox(one, "first"), Toolbox(other, "second")
        for toolbox in (first, second, first):
            assert toolbox.submit_repair(bad_qos, subscribing(2))["outcome"] == "rejected"
        assert second.submit_repair(bad_qos, subscribing(3))["outcome"] == "accepted"
        totals = coach.json("status")["lines"]
        unrelated = one.open_deficits()[0]["deficit"]
        first.submit_repair(unrelated, subscribing(3))
        assert first.get_ledger(bad_qos, Outcome.REJECTED).startswith("3 decisions")
    assert coach.json("status")["lines"] == totals
    coach("audit", "--records-only")
    with open_campaign(coach.campaign) as opened:
        (whole,) = opened.explain([bad_qos])
        monkeypatch.setattr(queries, "MOST_ATTEMPTS", 2)
        (cut,) = opened.explain([bad_qos])
    assert cut["attempts"] == whole["attempts"][-2:]
    assert cut["earlier_attempts"] == len(whole["attempts"]) - 2 > whole["earlier_attempts"] == 0


def test_an_endless_list_is_read_only_a_little_ahead():
    lines = (f"{number:<{PAGE_CHARACTERS - 1}}" for number in count(1))
    assert paged(lines, 3, ahead=2).split()[:7] == ["3", "[page", "3", "of", "5", "or", "more:"]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.text(max_size=50)), st.integers(2, 30))
def test_pages_hold_everything_and_never_too_much(lines, size):
    pages = pages_of(lines, size)
    assert "".join("".join(page) for page in pages) == "".join(lines)
    assert all(len("\n".join(page)) < size for page in pages)
    assert all(pages) or not lines
