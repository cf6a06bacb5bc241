from random import Random

import pytest

from coach_mqtt import Mqtt
from coverage_coach import Close, File, Hints, Launch, Open, Option, Scenario, Send, Signal, Wait
from coverage_coach.repairing.minimiser import Minimiser

GRAMMAR = Mqtt()
BASELINE = Launch(options=(Option("listen"),))


@pytest.mark.parametrize("seed", range(40))
def test_only_what_the_predicate_needs_is_left(seed):
    rng = Random(seed)
    steps = list(GRAMMAR.conversation(rng, Hints()))
    steps.insert(rng.randrange(len(steps)), Signal("SIGHUP"))
    options = [Option(f"noise{n}") for n in range(6)]
    options.insert(rng.randrange(6), Option("needed"))
    files = (File("spare", b"x"), File("used", b"one\nneeded\nthree\n"))
    scenario = Scenario(Launch((*BASELINE.options, *options), files, ("-x",)), tuple(steps))

    def holds(candidate):
        launch = candidate.launch
        in_file = any(b"needed" in file.data for file in launch.files)
        return (
            in_file and Option("needed") in launch.options and Signal("SIGHUP") in candidate.steps
        )

    small = Minimiser(GRAMMAR, BASELINE).minimise(scenario, holds)
    assert small.launch == Launch(
        (Option("listen"), Option("needed")), (File("used", b"needed\n"),)
    )
    assert small.steps == (Signal("SIGHUP"),)


@pytest.mark.parametrize("seed", range(20))
def test_messages_become_plain_and_the_baseline_harness_stays(seed):
    opening = GRAMMAR.generate_opening(Random(seed), Hints())
    scenario = Scenario(BASELINE, (Open("a"), Send("a", opening, times=9), Wait(999), Close("a")))

    def holds(candidate):
        return any(type(s) is Send and s.message.kind == "CONNECT" for s in candidate.steps)

    first, send, last = Minimiser(GRAMMAR, BASELINE).minimise(scenario, holds).steps
    assert (first, last, send.times) == (Open("a"), Close("a"), 1)
    assert not [m for m in GRAMMAR.simplifications(send.message) if m.kind == "CONNECT"]


def test_a_spent_budget_leaves_the_scenario_as_it_is():
    scenario = Scenario(BASELINE, (Wait(1), Wait(2)))
    assert Minimiser(GRAMMAR, BASELINE).minimise(scenario, lambda _: True, lambda: True) == scenario
