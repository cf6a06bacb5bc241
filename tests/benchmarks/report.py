"""Times `coach report` on a campaign, and each view of the page in headless Chromium.

To stand in for a run that is too long to make, give it what commands/padding.py makes.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from coverage_coach import open_campaign

QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"
LAST_LINE_OF_LARGEST_FILE = """
SELECT file || ':' || max(number) FROM lines GROUP BY file ORDER BY count(*) DESC
"""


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
    campaign = parser.parse_args().campaign
    with open_campaign(campaign) as opened:
        status = opened.status()
        print(
            f"{status['corpus_size']:,} scenarios, {sum(status['verdicts'].values()):,} decisions"
        )
        (line,) = next(opened.rows(LAST_LINE_OF_LARGEST_FILE))
        (scenario,) = next(opened.rows("SELECT scenario FROM corpus ORDER BY new_lines DESC"))
    addresses = {
        "overview": "",
        "a line of the largest file": f"source/{line}",
        "a scenario": f"scenarios/{scenario}",
        "ledger": "ledger",
    }
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "report.html")
        time_writing(campaign, page)
        time_views(page, addresses)


if __name__ == "__main__":
    main()
