import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from coverage_coach import open_campaign
from coverage_coach.storage.audit import audit
from coverage_coach.storage.ledger import reading, writing

#: What the archived campaign holds.
LINES, ACCEPTED = 130, 4


def problems(campaign, **options):
    return "\n".join(audit(campaign, replay=False, **options).problems)


def first_accepted(campaign):
    with open_campaign(campaign) as opened:
        return next(opened.decisions("outcome = 'accepted'"))


def test_every_accepted_verdict_is_derived_again(small):
    found = small.json("audit")
    assert found["upheld"] == found["accepted"] == small.json("status")["verdicts"]["accepted"]
    assert not found["problems"]


def test_a_changed_removed_or_added_row_shows_in_every_table(small, tmp_path, tamper):
    with reading(small.campaign) as ledger:
        tables = [
            name for (name,) in ledger.rows("SELECT name FROM sqlite_master WHERE type = 'table'")
        ]
        filled = {table for table in tables if ledger.row(f"SELECT 1 FROM {table}")}
        columns = {
            table: [row["name"] for row in ledger.rows(f"PRAGMA table_info({table})")]
            for table in tables
        }
    assert len(filled) > 15
    for table in tables:
        scripts = [f"INSERT INTO {table} VALUES ({','.join(['999999'] * len(columns[table]))})"]
        if table in filled:
            for end in ("min", "max"):
                row = f"WHERE rowid = (SELECT {end}(rowid) FROM {table})"
                scripts.append(f"DELETE FROM {table} {row}")
                scripts.append(f"UPDATE {table} SET {columns[table][-1]} = 999999 {row}")
        for script in scripts:
            shutil.copy(small.campaign / "ledger.sqlite", tmp_path)
            tamper(tmp_path, script)
            assert problems(tmp_path).startswith("ledger: "), script


@pytest.mark.parametrize("script", ["DROP TABLE seals", "DELETE FROM seals", "DROP TABLE notes"])
def test_removing_the_evidence_fails_the_audit(copy, tamper, script):
    tamper(copy.campaign, script)
    assert problems(copy.campaign).startswith("ledger: ")


def test_housekeeping_is_no_change(copy, tamper):
    tamper(copy.campaign, "CREATE INDEX mine ON decisions (run); ANALYZE; VACUUM")
    path = copy.campaign / "scenarios" / f"{first_accepted(copy.campaign)['scenario']}.json"
    path.write_text(json.dumps(json.loads(path.read_text()), indent=8), "utf-16", newline="\r\n")
    assert not problems(copy.campaign)


def test_a_later_commit_does_not_vouch_for_a_planted_row(copy, tamper):
    tamper(copy.campaign, "INSERT INTO notes VALUES (1, 'planted')")
    with writing(copy.campaign) as ledger:
        ledger.append("notes", run=1, text="honest")
        ledger.commit()
    assert "notes: no commit added 1 of its rows" in copy("audit", status=1).stdout


def test_a_seal_that_was_noted_shows_a_ledger_cut_short(small, copy):
    earlier = audit(copy.campaign, replay=False).seal
    with writing(copy.campaign) as ledger:
        ledger.append("notes", run=1, text="later")
        ledger.commit()
    assert not problems(copy.campaign, seal=earlier)
    assert "cut short" in problems(small.campaign, seal=audit(copy.campaign, replay=False).seal)


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace('"steps": [', '"steps": [{"step": "wait", "seconds": 1},'),
        lambda text: text[:40],
        lambda _: "[]",
        lambda _: '{"steps": 3}',
        None,
    ],
)
def test_a_changed_or_missing_scenario_file_is_named(copy, edit):
    path = copy.campaign / "scenarios" / f"{first_accepted(copy.campaign)['scenario']}.json"
    if edit:
        path.write_text(edit(path.read_text()))
    else:
        path.unlink()
    assert f"{path} {'has changed' if edit else 'is missing'}" in problems(copy.campaign)


def test_a_false_verdict_fails_although_it_is_sealed(copy):
    accepted = first_accepted(copy.campaign)
    with writing(copy.campaign) as ledger:
        row = dict(ledger.row("SELECT * FROM decisions WHERE id = ?", accepted["number"]))
        starting = ledger.value("SELECT scenario FROM corpus WHERE role = 'starting'")
        verdict = row["verdict"].replace(accepted["scenario"], starting)
        forged = ledger.append("decisions", **row | {"id": None, "verdict": verdict})
        ledger.commit()
    (problem,) = audit(copy.campaign).problems
    assert problem.startswith(f"decision {forged}:") and "0 of 3 replays" in problem


def test_a_changed_source_file_is_named_even_if_it_no_longer_builds(small, tmp_path, monkeypatch):
    monkeypatch.setenv("COACH_CACHE", str(tmp_path / "cache"))
    source = shutil.copytree(small.campaign.parent, tmp_path / "source")
    for name in ("wire.cpp", "CMakeLists.txt"):
        (source / name).write_text("(\n" + (source / name).read_text())
    said = small("audit", "--source", source, status=1).stdout
    assert "source: wire.cpp has changed" in said and "not replayed" in said


def test_a_changed_copy_of_the_source_in_the_ledger_is_no_match_for_the_build(copy):
    with writing(copy.campaign) as ledger:
        ledger.append("sources", file="CMakeLists.txt", text="other")
        ledger.commit()
    assert audit(copy.campaign).problems == ["source: CMakeLists.txt has changed"]


def test_a_campaign_of_format_1_opens_whole(coach, tmp_path):
    """The archive is never made again: it stands for the campaigns that users already have."""
    shutil.unpack_archive(Path(__file__).with_name("format-1.tar.xz"), coach.campaign)
    assert not problems(coach.campaign)
    with open_campaign(coach.campaign) as opened:
        status = opened.status()
        assert (status["lines"]["covered"], status["verdicts"]["accepted"]) == (LINES, ACCEPTED)
        assert len(list(opened.decisions())) == sum(status["verdicts"].values())
        assert len(list(opened.corpus())) == status["corpus_size"]
        assert list(opened.deficits()) and opened.baseline_launch.options
        places = [
            f"{file}:{number}" for file, number in opened.rows("SELECT file, number FROM lines")
        ]
        assert sum(each["covered"] for each in opened.explain(places)) == LINES

    with writing(tmp_path / "new"):
        pass
    assert layout(tmp_path / "new") == layout(coach.campaign), "this takes a new FORMAT_VERSION"


def layout(campaign):
    with closing(sqlite3.connect(campaign / "ledger.sqlite")) as ledger:
        return ledger.execute(
            "SELECT tables.name, columns.* FROM sqlite_master AS tables,"
            " pragma_table_info(tables.name) AS columns ORDER BY 1, 2"
        ).fetchall()
