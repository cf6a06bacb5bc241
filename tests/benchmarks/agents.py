"""How fast the agent tools answer, warm, through the SDK's client and a real `coach mcp`.

    python tests/benchmarks/agents.py CAMPAIGN [REPEATS]

It works on a copy of the mosquitto campaign. Exits with status 1 if a median is over its bar.
"""

import os
import re
import shutil
import statistics
import sys
import tempfile
import time
from itertools import count, cycle

import anyio
from mcp import Client, StdioServerParameters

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


async def measure(client, repeats):
    async def call(tool, **arguments):
        result = await client.call_tool(tool, arguments)
        assert not result.is_error, result.content
        return result.structured_content or result.content[0].text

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
        ("explain", "", lambda: {"deficit": next(deficits)}),
        ("get_scenario", "", lambda: {"deficit": next(deficits)}),
        ("get_ledger", "one deficit", lambda: {"deficit": next(deficits)}),
        ("get_ledger", "all", dict),
        ("submit_repair", "a miss", lambda: {"deficit": next(deficits), "scenario": {"steps": []}}),
    ]
    passed = True
    print(f"{'':38}{'median ms':>10}{'worst ms':>10}")
    for tool, case, arguments in cases:
        await call(tool, **arguments())
        times = []
        for _ in range(3 if tool == "submit_repair" else repeats):
            started = time.perf_counter()
            await call(tool, **arguments())
            times.append(1000 * (time.perf_counter() - started))
        median = statistics.median(times)
        over = median > BARS.get(tool, float("inf"))
        passed &= not over
        print(f"{tool:20}{case:18}{median:10.1f}{max(times):10.1f}{'  OVER' * over}")
    return passed


async def main(campaign, repeats="20"):
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(campaign, f"{folder}/campaign")
        arguments = ["-m", "coverage_coach", "mcp", "--campaign", copy]
        server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
        started = time.perf_counter()
        async with Client(server) as client:
            print(f"connected after {time.perf_counter() - started:.1f} s")
            return await measure(client, int(repeats))


if __name__ == "__main__":
    sys.exit(not anyio.run(main, *sys.argv[1:]))
