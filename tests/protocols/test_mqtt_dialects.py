from random import Random

import pytest

from coach_mqtt import Mqtt
from coach_mqtt.codec import level_of
from coverage_coach import CoachError, Hints, Send


@pytest.mark.parametrize(("dialects", "levels"), [(["3.1.1"], {4}), (["3.1", "3.1.1"], {3, 4})])
def test_conversations_keep_to_the_versions_spoken(dialects, levels):
    grammar, rng = Mqtt().speaking(dialects), Random(1)
    steps = [step for _ in range(200) for step in grammar.conversation(rng, Hints())]
    messages = [step.message for step in steps if isinstance(step, Send)]
    messages += [grammar.generate_opening(rng, Hints()) for _ in range(50)]
    for message in messages:
        grammar.check(message)
    assert {level_of(message) for message in messages} == levels


def test_one_opening_of_each_other_version_is_left_to_be_refused():
    levels = [level_of(opening) for opening in Mqtt().speaking(["3.1.1"]).openings()]
    assert (levels.count(3), levels.count(5)) == (1, 1)


def test_an_unknown_version_is_named():
    with pytest.raises(CoachError, match=r"no version '4'; it has 3\.1, 3\.1\.1, 5"):
        Mqtt().speaking(["4"])
