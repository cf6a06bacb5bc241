"""Puts the data, the style and the scripts into one HTML file."""

import base64
import gzip
import hashlib
import html
import json
from collections.abc import Iterator
from importlib.resources import files
from string import Template

from coach_plugins.report.code import code, guards
from coach_plugins.report.decisions import decisions
from coach_plugins.report.overview import overview
from coach_plugins.report.scenarios import diagrams, scenarios
from coach_plugins.report.secrets import Secrets
from coverage_coach import CampaignReader, Record, Subject

_STYLES = ("base", "parts", "lists", "overview", "map", "source", "scenario")
#: They share one scope, and the last one starts the page.
_SCRIPTS = (
    *("dom", "data", "lists", "chart", "map", "overview", "regions"),
    *("ledger", "line", "source", "scenarios", "diagram", "findings", "router"),
)
#: Higher levels take several times as long and save about a tenth.
_COMPRESSION = 3


def render(campaign: CampaignReader, subject: Subject | None = None) -> str:
    style = "".join(_asset(f"{name}.css") for name in _STYLES)
    script = '"use strict";\n' + "".join(_asset(f"{name}.js") for name in _SCRIPTS)
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; "
        "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    status = campaign.status()
    return Template(_asset("page.html")).substitute(
        policy=policy,
        style=style,
        script=script,
        data="\n".join(_embedded(name, part) for name, part in _parts(campaign, status, subject)),
        target=html.escape(status["target"]),
        **{name: f"{count:,}" for name, count in status["lines"].items()},
    )


def _parts(
    campaign: CampaignReader, status: Record, subject: Subject | None
) -> Iterator[tuple[str, Record]]:
    """The browser unpacks each part when a view first needs it."""
    sources = dict(map(tuple, campaign.rows("SELECT file, text FROM sources")))
    grammar = campaign.grammar
    secrets = Secrets(campaign, grammar, sources.values())
    yield "overview", overview(campaign, status, subject, secrets.scrub)
    yield "code", code(campaign, secrets.scrub)
    yield "guards", guards(campaign, secrets.scrub)
    yield "sources", sources
    yield "ledger", decisions(campaign, secrets.scrub)
    yield "corpus", scenarios(campaign)
    yield "diagrams", diagrams(campaign, grammar, secrets)


def _embedded(name: str, part: Record) -> str:
    """As base64, no text of the user's can be taken for markup."""
    packed = gzip.compress(json.dumps(part, separators=(",", ":")).encode(), _COMPRESSION, mtime=0)
    encoded = base64.b64encode(packed).decode()
    return f'<script type="application/gzip" id="data-{name}">{encoded}</script>'


def _asset(name: str) -> str:
    return (files("coach_plugins.report") / "assets" / name).read_text(encoding="utf-8")


def _hash(content: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()}'"
