"""`coach mcp`"""

from pathlib import Path

import click

from coverage_coach.commands import log_to_stderr, options
lazy from coach_plugins.agents.desk import Desk
lazy from coach_plugins.agents.server import make_server
lazy from coach_plugins.agents.toolbox import Toolbox
lazy from coach_plugins.coveragepy.building import require_module


@click.command("mcp")
@options.campaign
@click.option(
    "--author",
    default="agent",
    show_default=True,
    metavar="NAME",
    help="Whom the ledger names for the repairs that are submitted.",
)
def command(campaign: Path, author: str) -> None:
    """Serve a campaign's tools to an agent, by the Model Context Protocol on stdio."""
    require_module("mcp", "mcp")
    log_to_stderr()
    with Desk(campaign) as desk:
        # The worker is forked now, before the server has threads.
        _ = desk.lab
        make_server(Toolbox(desk, author.strip() or "agent")).run("stdio")
