import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from coach_plugins.advice.cover import union
from coverage_coach import open_campaign


def count(regions):
    return sum(len(region["lines"]) for region in regions)


@pytest.fixture(scope="module")
def start(tmp_path_factory, coach_in, mosquitto):
    """Two raw inputs, of which one adds nothing to the other, and no search."""
    folder = tmp_path_factory.mktemp("start")
    (opening,) = mosquitto.grammar.default_corpus()
    (folder / "inputs").mkdir()
    (folder / "inputs" / "a").write_bytes(opening + b"\xc0\x00")
    (folder / "inputs" / "b").write_bytes(opening + b"\xc0\x00\xe0\x00")
    coach = coach_in(folder / "campaign")
    coach("run", "mosquitto", "--corpus", folder / "inputs", "--executions", 1, "--jobs", 1)
    return coach


def test_diff_accounts_for_the_change_in_the_totals(start, finished):
    found = finished.json("diff", start.campaign, finished.campaign)
    before, after = (each.json("status")["lines"]["covered"] for each in (start, finished))
    assert count(found["gained"]) - count(found["lost"]) == after - before > 1000
    assert not found["added_open"] + found["added_covered"] + found["removed_covered"]
    reverse = finished("diff", finished.campaign, start.campaign, "--fail-on-loss", status=1)
    assert f"Lost: covered in A, open in B: {count(found['gained']):,} lines" in reverse.stdout


def test_diff_follows_lines_that_moved(finished, tmp_path):
    moved = shutil.copytree(finished.campaign, tmp_path / "moved")
    with closing(sqlite3.connect(moved / "ledger.sqlite")) as ledger, ledger:
        for (trigger,) in ledger.execute(
            "SELECT name FROM sqlite_master WHERE type = 'trigger'"
        ).fetchall():
            ledger.execute(f"DROP TRIGGER {trigger}")
        ledger.execute("UPDATE lines SET number = number + 7 WHERE file = 'src/subs.c'")
        line, number = ledger.execute(
            "SELECT id, number FROM lines JOIN closures ON line = id WHERE file = 'src/subs.c'"
        ).fetchone()
        for table in ("closures", "clean_closures"):
            ledger.execute(f"DELETE FROM {table} WHERE line = ?", (line,))
    found = finished.json("diff", finished.campaign, moved)
    (lost,) = found.pop("lost")
    assert (lost["lines"], lost["was"]) == ([number], f"src/subs.c:{number - 7}")
    assert not any(regions for regions in found.values() if isinstance(regions, list))


def test_diff_names_a_missing_campaign(finished, tmp_path):
    assert "nowhere" in finished.refusal("diff", finished.campaign, tmp_path / "nowhere")


def test_minimising_keeps_coverage_with_and_without_faults(finished, tmp_path):
    finished("corpus", "minimise", tmp_path / "few")
    names = {path.stem for path in (tmp_path / "few").glob("[!.]*.json")}
    with open_campaign(finished.campaign) as campaign:
        corpus = list(campaign.corpus())
    assert len(names) < len(corpus)
    for entries in (corpus, [entry for entry in corpus if not entry.injects_fault]):
        kept = union(entry.coverage for entry in entries if entry.id in names)
        assert kept == union(entry.coverage for entry in entries)
    name = f"{min(names)}.json"
    written, stored = tmp_path / "few" / name, finished.campaign / "scenarios" / name
    assert json.loads(written.read_text()) == json.loads(stored.read_text())


def test_the_users_own_inputs_come_back_as_bytes(start, tmp_path):
    start("corpus", "minimise", "--starting", tmp_path / "few")
    brought = {path.read_bytes() for path in (start.campaign.parent / "inputs").iterdir()}
    written = {path.read_bytes() for path in (tmp_path / "few").glob("*.raw")}
    assert written and written <= brought
