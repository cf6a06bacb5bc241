import itertools
import shutil

import pytest
from attrs import evolve

from coverage_coach import Message, Outcome, Reason, Scenario, Signal, in_baseline_harness
from coverage_coach.diagnosing.deficits import DeficitMaker
from coverage_coach.repairing.verifier import Verifier


@pytest.fixture
def plain(mosquitto):
    (data,) = mosquitto.grammar.default_corpus()
    return in_baseline_harness(mosquitto.target.baseline(), mosquitto.grammar.decode(data))


@pytest.fixture
def ping(plain):
    return in_baseline_harness(plain.launch, [plain.steps[1].message, Message("PINGREQ")])


@pytest.fixture
def deficit(mosquitto, line_of):
    return DeficitMaker(mosquitto).for_line(line_of("handle__pingreq", "send__pingresp"))


@pytest.fixture
def judge(mosquitto, executor, plain, deficit):
    def judge(scenario, parent=None, play=executor.replay, subject=mosquitto, deficit=deficit):
        verifier = Verifier(subject, play, baseline=executor.replay(plain).coverage)
        return verifier.judge(
            deficit, verifier.replay(scenario), parent and verifier.control(parent)
        )

    return judge


def test_accepts_three_hits_and_a_control_that_misses(judge, ping, plain):
    verdict = judge(ping, parent=plain)
    assert (verdict.outcome, verdict.reason) == (Outcome.ACCEPTED, Reason.REACHED)
    assert len(verdict.executions) == 4


def test_refuses_a_scenario_that_misses(judge, plain):
    verdict = judge(plain)
    assert (verdict.outcome, verdict.detail) == (Outcome.REJECTED, "did not reach: 0 of 3 replays")


@pytest.mark.parametrize("missing", range(3))
def test_refuses_a_scenario_that_hits_only_sometimes(judge, executor, ping, plain, missing):
    replays = itertools.count()

    def sometimes_loses_the_ping(scenario):
        return executor.replay(plain if next(replays) == missing else scenario)

    verdict = judge(ping, play=sometimes_loses_the_ping)
    assert (verdict.outcome, verdict.detail) == (Outcome.REJECTED, "flaky: 2 of 3 replays")


def test_refuses_a_scenario_whose_parent_also_hits(judge, ping):
    child = evolve(ping, steps=(*ping.steps, Signal("SIGUSR2")))
    verdict = judge(child, parent=ping)
    assert (verdict.outcome, verdict.reason) == (Outcome.REJECTED, Reason.CONTROL_REACHED)


def test_the_baseline_is_the_control_of_an_orphan(judge, mosquitto, line_of, ping):
    covered = DeficitMaker(mosquitto).for_line(line_of("main", "config__init"))
    assert judge(ping, deficit=covered).reason is Reason.CONTROL_REACHED


def test_refuses_a_deficit_bound_to_changed_source(judge, mosquitto, deficit, ping, tmp_path):
    copy = tmp_path / deficit.file
    copy.parent.mkdir()
    shutil.copy(mosquitto.build.source_root / deficit.file, copy)
    moved = evolve(mosquitto, build=evolve(mosquitto.build, source_root=tmp_path))
    assert judge(ping, subject=moved).reason is Reason.REACHED

    copy.write_text(copy.read_text().replace("send__pingresp(", "1 + send__pingresp("))
    verdict = judge(ping, subject=moved)
    assert (verdict.outcome, verdict.reason) == (Outcome.REJECTED, Reason.STALE)


def test_refuses_a_deficit_bound_to_another_build(judge, deficit, ping):
    assert judge(ping, deficit=evolve(deficit, build="another")).reason is Reason.STALE


def test_a_crash_is_its_own_reason_and_counts_for_nothing(judge, mosquitto, executor, ping):
    crashing = Scenario(ping.launch, (*ping.steps, Signal("SIGSEGV")))
    assert judge(crashing).reason is Reason.CRASHED
    replays = Verifier(mosquitto, executor.replay, 0).replay(crashing)
    assert replays.always == 0
    assert replays.ever
