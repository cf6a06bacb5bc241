from random import Random

import pytest

from coach_plugins.builders.copies import MAX_PLACES, copied
from coverage_coach import Comparison


def guesses(value, have, want, width):
    return list(copied(value, Comparison(0, 0, have, want, width=width, constant=True)))


@pytest.mark.parametrize("seed", range(20))
def test_a_number_is_replaced_wherever_its_bytes_stand(seed):
    rng = Random(seed)
    value = bytes(rng.choices(b"\1\2\3", k=MAX_PLACES))
    places = [at for at in range(len(value)) if value[at : at + 2] == b"\1\1"]
    expected = {value[:at] + b"\7\7" + value[at + 2 :] for at in places}
    assert {each for each in guesses(value, 0x101, 0x707, 2) if b"\7\7" in each} == expected


def test_the_zero_that_ends_a_text_is_a_place_too():
    assert guesses(b"a\0b", 0, 7, 1) == [b"a\7b", b"a\0b\7"]


def test_a_number_is_spelled_out_at_the_last_words_of_a_long_text():
    start = b"a/" * 500_000
    spelled = [each[len(start) :] for each in guesses(start + b"x/y", 0, 500, 1)]
    assert spelled == [b"500", b"501", b"x/500", b"x/501", b"x/y500", b"x/y501"]
