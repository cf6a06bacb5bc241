"""The tools as an MCP server."""

import inspect
import threading
from collections.abc import Callable
from functools import wraps
from importlib.metadata import version

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from coach_plugins.agents.paging import clipped
from coach_plugins.agents.toolbox import INSTRUCTIONS, Toolbox
from coverage_coach import CoachError


def make_server(toolbox: Toolbox) -> MCPServer:
    server = MCPServer(
        "coverage-coach",
        instructions=INSTRUCTIONS,
        version=version("coverage-coach"),
        log_level="WARNING",
    )
    # The SDK runs calls side by side in threads, and the tools share one worker.
    turn = threading.Lock()

    def served(tool: Callable[..., object]) -> Callable[..., object]:
        @wraps(tool)
        def call(**arguments: object) -> object:
            with turn:
                try:
                    return tool(**arguments)
                except CoachError as mistake:
                    # The SDK hides the message of any other exception from the model.
                    raise ToolError(clipped(str(mistake))) from None

        return call

    for tool in toolbox.tools():
        server.add_tool(
            served(tool),
            description=inspect.getdoc(tool),
            annotations=ToolAnnotations(
                read_only_hint=tool not in (toolbox.execute_scenario, toolbox.submit_repair),
                destructive_hint=False,
                open_world_hint=False,
            ),
            # Text would otherwise be sent twice.
            structured_output=inspect.signature(tool).return_annotation is not str,
        )
    return server
