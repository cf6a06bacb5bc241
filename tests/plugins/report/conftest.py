import base64
import gzip
import json
import re
import shutil
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import sync_playwright

from coach_plugins.report.writing import write_report
from coverage_coach import open_campaign

QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("there is no chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET.split())


@pytest.fixture
def visit(browser):
    """Opens a report. The test fails on any console message, dialog or request."""
    page, troubles, files = browser.new_page(), [], set()
    page.set_default_timeout(20_000)
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: troubles.append(str(what)))
    page.on("request", lambda request: request.url in files or troubles.append(request.url))

    def open_at(report, address=""):
        files.add(report.as_uri())
        page.goto("about:blank")
        page.goto(f"{report.as_uri()}#/{address}")
        page.wait_for_selector("main[aria-busy=false]")
        return page

    yield open_at
    page.close()
    assert not troubles


@pytest.fixture
def report(finished):
    """The page that the run itself left."""
    return finished.campaign / "report.html"


@pytest.fixture
def campaign(finished):
    with open_campaign(finished.campaign) as opened:
        yield opened


@pytest.fixture(scope="session")
def altered(finished, tmp_path_factory):
    """The page of a copy of the campaign, after some SQL statements with their parameters."""

    def write(*statements):
        folder = tmp_path_factory.mktemp("altered")
        shutil.copy(finished.campaign / "ledger.sqlite", folder)
        with closing(sqlite3.connect(folder / "ledger.sqlite")) as ledger:
            triggers = ledger.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'")
            for (trigger,) in triggers.fetchall():
                ledger.execute(f"DROP TRIGGER {trigger}")
            for statement, *parameters in statements:
                ledger.execute(statement, parameters)
            ledger.commit()
        with open_campaign(folder) as opened:
            write_report(opened, folder / "report.html")
        return folder / "report.html"

    return write


@pytest.fixture(scope="session")
def unpacked():
    """All the data in a page, whether or not a view shows it."""

    def unpack(report):
        parts = re.findall(r'id="data-(\w+)">([^<]*)<', report.read_text())
        return {name: json.loads(gzip.decompress(base64.b64decode(data))) for name, data in parts}

    return unpack
