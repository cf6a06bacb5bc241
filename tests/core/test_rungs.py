import pytest

from coverage_coach import (
    Close,
    Fault,
    Ladder,
    Launch,
    Message,
    Open,
    Option,
    Restart,
    Scenario,
    Send,
    Wait,
    in_baseline_harness,
)

LAUNCH = Launch()
HELLO, OTHER, DATA = Message("HELLO"), Message("HELLO", {"level": 2}), Message("DATA")
START = (Open("a"), Send("a", HELLO))


@pytest.mark.parametrize(
    ("scenario", "rung"),
    [
        (in_baseline_harness(LAUNCH, [HELLO, DATA]), "grammar"),
        (in_baseline_harness(LAUNCH, [OTHER, DATA]), "seed"),
        (in_baseline_harness(LAUNCH, [DATA]), "seed"),
        (in_baseline_harness(LAUNCH, [HELLO, DATA, DATA]), "state"),
        (Scenario(LAUNCH, (*START, Send("a", DATA, times=2), Close("a"))), "state"),
        (Scenario(LAUNCH, START), "harness"),
        (Scenario(LAUNCH, (*START, Wait(1), Close("a"))), "harness"),
        (Scenario(LAUNCH, (*START, Send("a", DATA, split_at=1), Close("a"))), "harness"),
        (Scenario(LAUNCH, (*START, Close("a", "reset"))), "harness"),
        (Scenario(LAUNCH, (*START, Open("b"), Close("a"))), "harness"),
        (Scenario(LAUNCH, (*START, Restart())), "environment"),
        (Scenario(LAUNCH, (*START, Fault("read"), Close("a"))), "environment"),
        (in_baseline_harness(Launch((Option("x"),)), [HELLO]), "environment"),
    ],
)
def test_a_scenario_stands_on_the_rung_of_its_hardest_ingredient(scenario, rung):
    assert Ladder(LAUNCH, [in_baseline_harness(LAUNCH, [HELLO])]).rung(scenario) == rung
