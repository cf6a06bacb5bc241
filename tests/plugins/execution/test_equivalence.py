"""However a search gets its speed, it must see what a newly started process would."""

from random import Random

import pytest
from attrs import evolve

from coverage_coach import (
    Accept,
    Close,
    Ending,
    Hints,
    Open,
    Reconfigure,
    Restart,
    Scenario,
    Send,
    Signal,
    Source,
    Stall,
    Wait,
    Watch,
)

HINTS = Hints()


def random_scenario(subject, rng):
    target, grammar = subject.target, subject.grammar
    launch, tls, dials = target.baseline(), None, False
    for facility in rng.sample(target.facilities, rng.randint(0, 2)):
        setup = target.setup(facility, rng, plain=rng.random() < 0.3)
        launch = evolve(
            launch, options=launch.options + setup.options, files=launch.files + setup.files
        )
        if facility is Source.TLS:
            tls = setup.tls
        dials |= setup.dials
    steps = []
    if dials:
        said = grammar.peer_conversation(rng, HINTS, grammar.default_corpus()[0])
        steps += [Accept("peer"), *(Send("peer", message) for message in said)]
    for step in grammar.conversation(rng, HINTS):
        if isinstance(step, Open):
            step = evolve(step, tls=tls, listener=rng.choice([0, 0, 0, 1]))
        elif isinstance(step, Send) and rng.random() < 0.15:
            step = evolve(step, times=rng.choice([1, 3, 40]), split_at=rng.randint(0, 5))
        elif isinstance(step, Send) and rng.random() < 0.05:
            step = evolve(step, message=grammar.mutate(step.message, rng, HINTS))
        steps.append(step)
        if rng.random() < 0.12:
            name = getattr(step, "connection", "peer")
            extras = [
                Signal(rng.choice(target.signals)),
                Signal("SIGHUP"),
                Wait(rng.choice([1, 30, 4000])),
                Restart(),
                Stall(name, rng.random() < 0.7),
                Close(name, rng.choice(["drain", "reset"])),
                Reconfigure(launch.options[: rng.randint(1, len(launch.options))]),
                Accept("peer"),
            ]
            steps.append(rng.choice(extras))
    return Scenario(launch, tuple(steps))


def outcome(execution):
    replies = list(execution.replies)
    return execution.ending, execution.listeners, execution.unfired_faults, replies


def differences(program, first, second):
    odd = first.coverage ^ second.coverage
    return [str(line) for line in program.lines if odd and any(odd >> p & 1 for p in line.probes)]


@pytest.mark.parametrize("seed", range(3))
def test_search_equals_replay(mosquitto, executor, seed):
    rng = Random(seed)
    scenarios = [random_scenario(mosquitto, rng) for _ in range(40)]
    expected = [executor.replay(scenario) for scenario in scenarios]
    assert sum(result.ending is Ending.FINISHED for result in expected) > 20
    # Each is played from main, then with a snapshot taken, then from that snapshot.
    for first in range(0, len(scenarios), 10):
        for _ in range(3):
            for scenario, wanted in zip(
                scenarios[first : first + 10], expected[first:], strict=False
            ):
                found = executor.search(scenario)
                assert outcome(found) == outcome(wanted), scenario
                assert found.coverage == wanted.coverage, differences(
                    mosquitto.program, found, wanted
                )


def test_watching_changes_nothing(mosquitto, executor):
    rng = Random(7)
    everything = Watch(frozenset(range(len(mosquitto.program.lines))), True, True, True)
    for _ in range(15):
        scenario = random_scenario(mosquitto, rng)
        watched, plain = executor.search(scenario, everything), executor.search(scenario)
        assert watched.comparisons and watched.calls and watched.lookups
        assert not (plain.comparisons or plain.calls or plain.lookups)
        assert (outcome(watched), watched.coverage) == (outcome(plain), plain.coverage)


def test_every_reported_fault_fires_in_search_and_in_replay(mosquitto, executor):
    rng = Random(11)
    for _ in range(12):
        scenario = random_scenario(mosquitto, rng)
        calls = executor.search(scenario, Watch(calls=True)).calls
        for call in rng.sample(calls, 8):
            faulty = with_fault(scenario, call.step, rng.choice(call.faults))
            found, wanted = executor.search(faulty), executor.replay(faulty)
            assert found.unfired_faults == wanted.unfired_faults == 0, call
            # After a use of freed memory, what happens depends on the heap's layout.
            if found.ending.counts and wanted.ending.counts:
                assert found.coverage == wanted.coverage, call


def with_fault(scenario, step, fault):
    if step < 0:
        return evolve(scenario, launch=evolve(scenario.launch, fault=fault))
    return evolve(scenario, steps=(*scenario.steps[:step], fault, *scenario.steps[step:]))
