import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from coach_plugins.agents.paging import PAGE_CHARACTERS


def marks(view):
    """Each shown line's mark, by its number."""
    return {int(number): mark for mark, number in re.findall(r"^(.) *(\d+) \|", view, re.M)}


def test_miss_read_correct_and_submit(agent, subscribing):
    subscribed = agent("execute_scenario", scenario=subscribing(1))
    entered = agent("list_deficits", within="handle__subscribe").split("\n")[1].split()[0]
    opened = agent("submit_repair", deficit=entered, scenario={}, base=subscribed["coverage_id"])
    assert opened["outcome"] == "accepted"

    # That moved the frontier into the handler. Pick the deficit behind its check of the QoS.
    listed = agent("list_deficits", within="handle_subscribe.c")
    deficit, file, line = re.search(
        r"^(\w+)  (\S+):(\d+) .*\n  guard \S+ needs qos > 2", listed, re.M
    ).groups()
    assert "if(qos > 2){" in agent("explain", deficit=deficit)
    nearest = agent("get_scenario", deficit=deficit)
    assert f"base={opened['scenario']}" in nearest and "SUBSCRIBE" in nearest

    miss = agent("execute_scenario", scenario=subscribing(2))
    assert "2: a <- SUBACK reasons=[2]" in miss["transcript"]
    assert any("New client connected" in each for each in miss["log"])
    rejected = agent("submit_repair", deficit=deficit, scenario=subscribing(2))
    assert rejected["outcome"] == "rejected"

    missed = miss["coverage_id"]
    assert re.search(
        rf"^ *\d+ +\d+  {file}$", agent("get_coverage_files", coverage_id=missed), re.M
    )
    view = agent(
        "get_file_coverage", coverage_id=missed, filename=file, functions=["handle__subscribe"]
    )
    assert [marks(view)[int(line) + by] for by in (-1, 0, 1)] == ["~", "-", " "]
    trace = agent("get_guard_trace", coverage_id=missed, deficit=deficit)
    assert f"as far as {file}:{int(line) - 1}" in trace and "step 2: 2 vs 2" in trace

    padded = {"steps": [*subscribing(3)["steps"], {"step": "close", "connection": "needless"}]}
    accepted = agent("submit_repair", deficit=deficit, scenario=padded, base=opened["scenario"])
    assert accepted["reason"] == "reached: 3 of 3 replays, control missed"
    assert "needless" not in agent("get_scenario", id=accepted["scenario"])

    first, second = (each for each in agent.coach.ledger() if each["deficit"] == deficit)
    assert (first["reason_type"], second["reason_type"]) == ("did not reach", "reached")
    assert first["closest"]["operands"] == ["2 vs 2"]
    assert "tester" in first["plugins"] and "tester" in second["plugins"]
    told = agent("get_ledger", deficit=deficit)
    assert told.index("accepted") < told.index("rejected") < told.index("with 2 vs 2")
    # The executions behind both verdicts can be read by their ids in the ledger.
    for decision, mark in ((first, "-"), (second, "+")):
        execution = decision["executions"][0]
        view = agent("get_file_coverage", coverage_id=execution, filename=file, line=int(line))
        assert marks(view)[int(line)] == mark
    assert "covered already" in agent.mistake("submit_repair", deficit=deficit, scenario=padded)
    agent.coach("replay", accepted["scenario"])


def test_tools_have_schemas_and_descriptions(agent):
    tools = {tool.name: tool for tool in agent.portal.call(agent.client.list_tools).tools}
    assert len(tools) == 10 and all(tool.description for tool in tools.values())
    assert tools["get_file_coverage"].input_schema["required"] == ["coverage_id", "filename"]
    assert "coverage_id" in tools["execute_scenario"].output_schema["properties"]


@pytest.mark.parametrize(
    ("signal", "ending", "ran"),
    [("SIGSEGV", "crashed", "src/handle_subscribe.c"), ("SIGSTOP", "timed out", "is not known")],
)
def test_a_failure_has_a_transcript_a_log_and_an_id(agent, subscribing, signal, ending, ran):
    steps = [*subscribing(0)["steps"], {"step": "signal", "name": signal}]
    played = agent("execute_scenario", scenario={"steps": steps})
    assert played["ending"] == ending
    assert "1: a <- CONNACK" in played["transcript"] and played["log"]
    files = agent("get_coverage_files", coverage_id=played["coverage_id"])
    assert ran in files.partition("Never ran")[0]


def test_a_crash_and_a_malformed_scenario_are_recorded_as_rejections(agent, mosquitto, line_of):
    region = str(mosquitto.program.lines[line_of("handle__pingreq", "send__pingresp")])
    ping = {"step": "send", "connection": "a", "message": {"kind": "PINGREQ"}}
    connect = ping | {"message": {"kind": "CONNECT"}}
    steps = [{"step": "open", "connection": "a"}, connect, ping]
    steps.append({"step": "signal", "name": "SIGABRT"})
    crashed = agent("submit_repair", deficit=region, scenario={"steps": steps})
    assert crashed["guard_trace"] == [f"It reached {region}."]
    assert "not valid JSON" in agent.mistake("submit_repair", deficit=region, scenario="{steps")
    told = agent("get_ledger", deficit=region, outcome="rejected")
    assert "malformed: scenario: not valid JSON" in told and "crashed: SIGABRT" in told
    assert "is open" in agent("explain", deficit=region)


def test_code_that_never_ran_is_an_answer(agent):
    def view(filename, **more):
        return agent("get_file_coverage", coverage_id="campaign", filename=filename, **more)

    assert view("src/handle_auth.c").startswith("src/handle_auth.c: never ran\n")
    never = view("handle_connect.c", functions=["will__read"])
    assert "will__read: never ran" in never and set(marks(never).values()) == {"-", " "}
    header = view("include/mqtt_protocol.h")
    assert "no code in this build" in header and "#define CMD_CONNECT" in header


def test_pages_are_capped_and_leave_nothing_out(agent, mosquitto):
    asked = {"coverage_id": "campaign", "filename": "src/handle_connect.c"}
    first = agent("get_file_coverage", **asked)
    count = int(re.search(r"\[page 1 of (\d+): ask for page=2, or narrow with", first)[1])
    pages = [agent("get_file_coverage", **asked, page=page + 1) for page in range(count)]
    assert max(map(len, pages)) < PAGE_CHARACTERS + 100
    source = (mosquitto.build.source_root / asked["filename"]).read_text()
    assert list(marks("\n".join(pages))) == list(range(1, source.count("\n") + 1))


def test_a_long_transcript_is_paged(agent, subscribing):
    pings = {"step": "send", "connection": "a", "message": {"kind": "PINGREQ"}, "times": 3000}
    scenario = {"steps": [*subscribing(0)["steps"], pings]}
    first = agent("execute_scenario", scenario=scenario)
    assert len(json.dumps(first)) < 2 * PAGE_CHARACTERS and "ask for page=2" in first["paging"]
    count = int(re.search(r"of (\d+)", first["paging"])[1])
    last = agent("execute_scenario", scenario={}, base=first["coverage_id"], page=count)
    assert last["transcript"][-1] == "(only the first 2000 lines are kept)"


def test_every_example_of_the_format_plays(agent, mosquitto):
    overview = agent("describe_scenario_format")
    steps = [json.loads(line) for line in overview.split("\n") if line.startswith('{"step"')]
    assert len(steps) == 11
    assert agent("execute_scenario", scenario={"steps": steps})["ending"] == "finished"
    assert '"kind": "PUBLISH"' in agent("describe_scenario_format", topic="publish")
    for facility in mosquitto.target.facilities:
        base = re.search(r"base=(\w+)", agent("describe_scenario_format", topic=facility))[1]
        assert agent("execute_scenario", scenario={}, base=base)["new_lines"] > 0


def test_a_launch_is_inherited_key_by_key(agent, subscribing):
    base = agent("execute_scenario", scenario=subscribing(0))["coverage_id"]
    options = ["listener 1883 127.0.0.1", "user root"]
    played = agent("execute_scenario", scenario={"launch": {"options": options}}, base=base)
    assert "1: a <- CONNACK reason=5" in played["transcript"]


def test_calls_side_by_side_get_their_own_answers(agent, subscribing):
    with ThreadPoolExecutor(3) as pool:
        played = pool.map(
            lambda qos: agent("execute_scenario", scenario=subscribing(qos)), range(3)
        )
        for qos, each in enumerate(played):
            assert f"2: a <- SUBACK reasons=[{qos}]" in each["transcript"]


FLOOD = {"kind": "PUBLISH", "fields": {"payload": {"repeat": "x", "times": 1 << 20}}}
IN_CONF = {"coverage_id": "campaign", "filename": "src/conf.c"}


@pytest.mark.parametrize(
    ("tool", "arguments", "advice"),
    [
        ("execute_scenario", {"scenario": {"steps": [{"step": "opn"}]}}, "did you mean 'open'"),
        ("execute_scenario", {"scenario": "3"}, 'an object with "steps"'),
        ("execute_scenario", {"scenario": "[" * 100_000}, "not valid JSON"),
        ("execute_scenario", {"scenario": '{"\\ud800": 1}'}, "unknown key"),
        ("execute_scenario", {"scenario": " " * 2_000_000}, "longer than"),
        ("execute_scenario", {"scenario": {"steps": [{"step": "restart"}] * 2001}}, "2,000 steps"),
        (
            "execute_scenario",
            {
                "scenario": {
                    "steps": [{"step": "send", "connection": "a", "message": FLOOD, "times": 9999}]
                }
            },
            "may send at most",
        ),
        ("explain", {"deficit": "src/conf.c:1"}, "the nearest is src/conf.c:"),
        ("explain", {"deficit": "x" * 100_000}, "neither FILE:LINE nor"),
        ("get_scenario", {}, "give either"),
        ("get_coverage_files", {"coverage_id": "nothing"}, "give the id of"),
        ("get_file_coverage", IN_CONF | {"filename": "src/cnof.c"}, "did you mean src/conf.c"),
        ("get_file_coverage", IN_CONF | {"functions": ["main"]}, "is in src/mosquitto.c"),
        ("get_file_coverage", IN_CONF | {"line": 10**6}, "has lines 1 to"),
        ("get_file_coverage", IN_CONF | {"page": 0}, "page must be from 1 to"),
        ("get_ledger", {"outcome": "won"}, "accepted"),
        ("describe_scenario_format", {"topic": "packets"}, "CONNECT"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_mistakes_say_what_to_do(agent, tool, arguments, advice):
    told = agent.mistake(tool, **arguments)
    assert advice in told and len(told) < 1000
