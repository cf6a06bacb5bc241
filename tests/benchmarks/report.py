"""Times `coach report` on a campaign, and each view of the page in headless Chromium.

With --scenarios or --decisions, a copy of the campaign is first padded to that size with variations
of its own rows. That stands in for a run that is too long to make.
"""

import argparse
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from random import Random

from playwright.sync_api import sync_playwright

from coach_plugins.report.scenarios import MOST_REJECTED_DRAWN

QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"
LAST_LINE_OF_LARGEST_FILE = """
SELECT file || ':' || max(number) FROM lines GROUP BY file ORDER BY count(*) DESC
"""
rng = Random(0)


def count(ledger, table):
    return ledger.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def insert(ledger, table, row, **changes):
    values = [*(dict(row) | changes).values()]
    ledger.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(values))})", values)


def vary(ledger, original):
    """A new scenario with its execution. One message is changed, so that it is decoded anew."""
    identity = rng.randbytes(6).hex()
    (record,) = ledger.execute("SELECT record FROM scenarios WHERE id = ?", [original]).fetchone()
    record = record.replace('"client_id":"', f'"client_id":"{identity[:4]}', 1)
    insert(ledger, "scenarios", {"id": identity, "record": record})
    query = "SELECT * FROM executions INDEXED BY padding WHERE scenario = ? LIMIT 1"
    for execution in ledger.execute(query, [original]).fetchall():
        insert(ledger, "executions", execution, id=identity, scenario=identity)
        replies = ledger.execute("SELECT * FROM replies WHERE execution = ?", [execution["id"]])
        for reply in replies.fetchall():
            insert(ledger, "replies", reply, execution=identity)
    return identity


def pad(ledger, scenarios, decisions):
    """Added decisions are all rejections, which are the largest. Each names its own scenario."""
    ledger.execute("CREATE INDEX padding ON executions (scenario)")
    corpus = ledger.execute("SELECT * FROM corpus WHERE role != 'starting'").fetchall()
    for entry in rng.choices(corpus, k=scenarios - count(ledger, "corpus")):
        insert(ledger, "corpus", entry, id=None, scenario=vary(ledger, entry["scenario"]))
    gaps = ledger.execute("SELECT deficit, arm, blocker FROM gaps").fetchall()
    rejected = ledger.execute("SELECT * FROM decisions WHERE outcome = 'rejected'").fetchall()
    for left in range(decisions - count(ledger, "decisions"), 0, -1):
        row, original = rng.choice(rejected), rng.choice(corpus)["scenario"]
        verdict = json.loads(row["verdict"])
        is_drawn = left <= MOST_REJECTED_DRAWN
        verdict["scenario"] = vary(ledger, original) if is_drawn else rng.randbytes(6).hex()
        verdict["detail"] += f", {rng.randrange(5000)} vs 0"
        insert(ledger, "decisions", row, id=None, verdict=json.dumps(verdict), **rng.choice(gaps))
    ledger.execute("DROP INDEX padding")
    ledger.commit()


def time_writing(campaign, page):
    before, started = os.times(), time.monotonic()
    command = [sys.executable, "-m", "coverage_coach", "report", page, "--campaign", campaign]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = os.times()
    used = sum(after[2:4]) - sum(before[2:4])
    print(f"{'written in':28}{time.monotonic() - started:8.2f} s ({used:.2f} s of processor)")
    print(f"{'size':28}{page.stat().st_size / 1e6:8.2f} MB")


def time_views(file, addresses):
    """Each view is opened cold, as from a link, and timed until it has been painted."""
    painted = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        page = playwright.chromium.launch(executable_path=chromium, args=QUIET.split()).new_page()
        troubles = []
        page.on("console", troubles.append)
        page.on("pageerror", troubles.append)
        page.on("request", lambda sent: sent.url == file.as_uri() or troubles.append(sent))

        def timed(name, *actions):
            started = time.monotonic()
            for action in (*actions, lambda: page.evaluate(painted)):
                action()
            print(f"{name:28}{time.monotonic() - started:8.2f} s")

        for name, address in addresses.items():
            page.goto("about:blank")
            timed(
                name,
                lambda address=address: page.goto(f"{file.as_uri()}#/{address}"),
                lambda: page.wait_for_selector("main[aria-busy=false]"),
            )
        timed("a search of the ledger", lambda: page.get_by_role("searchbox").fill("guard conf"))
        print(f"{'console messages, requests':28}{len(troubles):8}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("campaign", type=Path)
    parser.add_argument("--scenarios", type=int, default=0)
    parser.add_argument("--decisions", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copy(arguments.campaign / "ledger.sqlite", folder)
        with closing(sqlite3.connect(copy)) as ledger:
            ledger.row_factory = sqlite3.Row
            pad(ledger, arguments.scenarios, arguments.decisions)
            print(*(f"{count(ledger, table):,} in {table}" for table in ("corpus", "decisions")))
            (line,) = ledger.execute(LAST_LINE_OF_LARGEST_FILE).fetchone()
            (scenario,) = ledger.execute("SELECT max(scenario) FROM corpus").fetchone()
            addresses = {
                "overview": "",
                "a line of the largest file": f"source/{line}",
                "a scenario": f"scenarios/{scenario}",
                "ledger": "ledger",
            }
        page = Path(folder, "report.html")
        time_writing(folder, page)
        time_views(page, addresses)


if __name__ == "__main__":
    main()
