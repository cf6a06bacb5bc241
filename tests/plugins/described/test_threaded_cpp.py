"""A threaded C++ broker, known only by its coach.toml."""

from collections import Counter
from pathlib import Path

import pytest

from coach_plugins.execution import LockstepExecutor
from coverage_coach import Ending, Message, Open, Scenario, Send, Wait, Watch


@pytest.fixture
def player(relay):
    executor = LockstepExecutor(relay)
    yield executor
    executor.close()


def connect(name, **fields):
    return Open(name), Send(name, Message("CONNECT", {"client_id": name, **fields}))


def function_named(relay, name):
    return next(at for at, each in enumerate(relay.program.functions) if each.name == name)


def test_the_model_holds_the_libraries_and_no_system_header(relay):
    program = relay.program
    assert {line.file for line in program.lines} == {
        *("main.cpp", "relay.h", "settings.cpp", "wire.cpp")
    }
    names = {function.name for function in program.functions}
    assert {"main", "Broker::handle", "Packet::number<unsigned short>", "matches"} <= names


def test_calls_are_followed_through_the_librarys_templates(relay):
    def callees(name):
        program, caller = relay.program, function_named(relay, name)
        called = (c for block in program.blocks if block.function == caller for c in block.calls)
        return {program.functions[callee].name for callee in called}

    assert {"Broker::connect", "Broker::publish", "send_packet"} <= callees("Broker::handle")
    assert "matches" not in callees("Broker::handle")
    assert any("lambda" in name for name in callees("Broker::deliver"))


def test_a_call_that_may_throw_is_no_guard_to_aim_at(relay):
    program, source = relay.program, (relay.build.source_root / "main.cpp").read_text().split("\n")
    kinds = {}
    for guard in program.guards:
        if (line := program.lines[guard.line]).file == "main.cpp":
            kinds.setdefault(source[line.number - 1].strip(), set()).add(guard.boilerplate)
    assert kinds["std::string topic = packet.text();"] == {True}
    assert kinds["if (level != 4)"] == {False}


def test_a_message_crosses_three_threads_within_its_step(relay, player):
    steps = (
        *connect("a", keepalive=10),
        Send("a", Message("SUBSCRIBE", {"filters": [{"topic": "t/+"}]})),
        *connect("b", keepalive=0),
        Send("b", Message("PUBLISH", {"topic": "t/1", "payload": "x"})),
        Wait(12),
        Wait(12),
    )
    scenario = Scenario(relay.target.baseline(), steps)
    executions = [play(scenario) for play in (player.search, player.replay) * 10]
    for execution in executions:
        assert execution.ending is Ending.FINISHED
        assert execution.replies[-3:-1] == [(5, "a", b"\x30\x06\0\3t/1x"), (7, "a", b"")]
    assert len({execution.coverage for execution in executions}) == 1


def test_lines_are_counted_as_gcovr_counts_them(relay, player, tmp_path):
    scenario = Scenario(relay.target.baseline(), (*connect("a"), Send("a", Message("CONNECT"))))
    coverage = player.replay(scenario).coverage
    ours = {
        (line.file, line.number): any(coverage >> probe & 1 for probe in line.probes)
        for line in relay.program.lines
    }
    own = LockstepExecutor(relay.with_variables({"GCOV_PREFIX": str(tmp_path)}))
    own.replay(scenario, Path(relay.build.plain[0]))
    own.close()
    counts = relay.reader.count_files(relay.build, tmp_path)
    assert ours == {place: count.hits > 0 for place, count in counts.items()}
    lines = (
        relay.program.lines[relay.program.guards[arm.guard].line] for arm in relay.program.arms
    )
    arms = Counter((line.file, line.number) for line in lines)
    for place, count in counts.items():
        # The header's one template has two instances, whose branches gcovr merges.
        assert arms[place] == len(count.branches) * (2 if place[0] == "relay.h" else 1)


def test_comparisons_of_strings_belong_to_the_servers_own_line(relay, player):
    scenario = Scenario(relay.target.baseline(), connect("visitor"))
    execution = player.search(scenario, Watch(strings=True, lookups=True))
    (seen,) = (seen for seen in execution.comparisons if seen.left == b"MQTT")
    assert relay.program.lines[seen.line].function == function_named(relay, "Broker::connect")
    assert ("read", "server.conf") in [(each.kind, each.name) for each in execution.lookups]


def test_a_campaign_is_run_and_then_used_from_another_folder(relay, relay_file, coach, tmp_path):
    budget = ("--executions", "2000", "--jobs", "1")
    done = coach("run", "./coach.toml", *budget, cwd=relay_file.parent)
    assert "diagnosis rests on probes" in done.stderr
    lines = coach.json("status")["lines"]
    assert lines["covered_without_faults"] > 0.8 * lines["total"] > lines["baseline"]
    assert " 0 failed" in coach("replay", "--jobs", "1", cwd=tmp_path).stdout
    region = ("--region", "Broker::subscribe", "--executions", "300", "--jobs", "1")
    coach("run", relay_file.parent, *region, cwd=tmp_path)
