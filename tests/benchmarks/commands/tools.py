"""How fast the agent tools answer, warm, through the SDK's client and a real `coach mcp`.

    python tests/benchmarks/commands/tools.py CAMPAIGN [--json]

It works on a copy of the mosquitto campaign, and exits with status 1 if a median is over its bar.
With --json it prints each tool's mean processor time and the server's peak memory instead.
"""

import json
import os
import re
import shutil
import statistics
import sys
import tempfile
import time
from contextlib import suppress
from itertools import count, cycle
from pathlib import Path

import anyio
import psutil
from mcp import Client, StdioServerParameters

REPEATS, SECONDS_FOR_EACH = 20, 3
BARS = {
    "execute_scenario": 100,
    "get_coverage_files": 50,
    "get_file_coverage": 50,
    "get_guard_trace": 50,
}
_serial = count()


def new_scenario(clients):
    """Never the same twice, so that the cache cannot answer."""
    steps = []
    for name in map(str, range(clients)):
        messages = (
            ("CONNECT", {"client_id": f"{name}-{next(_serial)}"}),
            ("SUBSCRIBE", {"filters": [{"topic": "t", "qos": 1}]}),
            ("PUBLISH", {"topic": "t", "qos": 1, "payload": "x"}),
        )
        steps.append({"step": "open", "connection": name})
        steps += (
            {"step": "send", "connection": name, "message": {"kind": kind, "fields": fields}}
            for kind, fields in messages
        )
    return {"steps": steps}


def spent():
    """Processor seconds of the server and all that it has started, and its peak megabytes."""
    (server,) = psutil.Process().children()
    seconds = 0
    for process in (server, *server.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            seconds += sum(process.cpu_times()[:4])
    (peak,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())
    return seconds, int(peak) / 1000


async def measure(client):
    async def call(tool, **arguments):
        result = await client.call_tool(tool, arguments)
        assert not result.is_error, result.content
        return result.structured_content or result.content[0].text

    yield "mcp, until it answers", "", [], spent()
    played = {
        "coverage_id": (await call("execute_scenario", scenario=new_scenario(1)))["coverage_id"]
    }
    listed = await call("list_deficits")
    deficits = cycle(re.findall(r"^([0-9a-f]{10})  ", listed, re.M))
    largest = played | {"filename": "src/conf.c"}
    cases = [
        ("execute_scenario", "4 steps", lambda: {"scenario": new_scenario(1)}),
        ("execute_scenario", "100 steps", lambda: {"scenario": new_scenario(25)}),
        ("get_coverage_files", "", lambda: played),
        ("get_file_coverage", "a function", lambda: largest | {"functions": ["config__read"]}),
        ("get_file_coverage", "the largest file", lambda: largest),
        ("get_guard_trace", "", lambda: played | {"deficit": next(deficits)}),
        ("list_deficits", "", dict),
        ("describe_scenario_format", "", dict),
        ("explain", "", lambda: {"deficit": next(deficits)}),
        ("get_scenario", "", lambda: {"deficit": next(deficits)}),
        ("get_ledger", "one deficit", lambda: {"deficit": next(deficits)}),
        ("get_ledger", "all", dict),
        ("submit_repair", "a miss", lambda: {"deficit": next(deficits), "scenario": {"steps": []}}),
    ]
    for tool, case, arguments in cases:
        await call(tool, **arguments())
        times, (before, _) = [], spent()
        while len(times) < REPEATS and sum(times) < 1000 * SECONDS_FOR_EACH:
            started = time.perf_counter()
            await call(tool, **arguments())
            times.append(1000 * (time.perf_counter() - started))
        after, peak = spent()
        yield tool, case, times, ((after - before) / len(times), peak)


async def main(campaign, *flags):
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(campaign, f"{folder}/campaign")
        arguments = ["-m", "coverage_coach", "mcp", "--campaign", copy]
        server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
        async with Client(server) as client:
            rows = [row async for row in measure(client)]
    if "--json" in flags:
        print(json.dumps({f"{tool} {case}": cost for tool, case, _, cost in rows}))
        return True
    passed = True
    print(f"{'':44}{'median ms':>10}{'worst ms':>10}")
    for tool, case, times, _ in rows[1:]:
        median = statistics.median(times)
        over = median > BARS.get(tool, float("inf"))
        passed &= not over
        print(f"{tool:26}{case:18}{median:10.1f}{max(times):10.1f}{'  OVER' * over}")
    return passed


if __name__ == "__main__":
    sys.exit(not anyio.run(main, *sys.argv[1:]))
