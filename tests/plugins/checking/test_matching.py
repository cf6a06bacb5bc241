from random import Random

import pytest

from coach_plugins.checking.matching import match_lines

PARSE = ["int parse(void)", "if(!a)", "return 1;", "if(!b)", "return 1;", "count++;", "return 0;"]
SEND = ["int send(void)", "if(queue_is_full(queue))", "return 1;", "flush_all(queue);", "return 0;"]


def numbered(first=1, **functions):
    lines = [(name, text) for name, body in functions.items() for text in body]
    return [(number, *line) for number, line in enumerate(lines, first)]


def new_numbers(old, new):
    matched = match_lines({"a.c": old}, {"a.c": new})
    return [matched.get(("a.c", number), (0, None))[1] for number, *_ in old]


def test_lines_that_shift_or_are_indented_anew_still_match():
    spaced = [f"\t{text.replace('(', ' ( ')}" for text in PARSE]
    assert new_numbers(numbered(parse=PARSE), numbered(11, parse=spaced)) == list(range(11, 18))


def test_a_common_line_follows_the_test_above_it():
    swapped = [PARSE[0], "if(!c)", "return 1;", *PARSE[3:5], *PARSE[1:3], *PARSE[5:]]
    assert new_numbers(numbered(parse=PARSE), numbered(parse=swapped)) == [1, 6, 7, 4, 5, 8, 9]


def test_an_edited_guard_keeps_its_place_and_its_body():
    edited = [text.replace("!b", "!b && z") for text in PARSE]
    assert new_numbers(numbered(parse=PARSE), numbered(parse=edited)) == list(range(1, 8))


def test_a_rewritten_guard_is_gone_but_its_body_is_not():
    edited = [text.replace("if(!b)", "while(size > LIMIT)") for text in PARSE]
    assert new_numbers(numbered(parse=PARSE), numbered(parse=edited)) == [1, 2, 3, None, 5, 6, 7]


def test_removed_lines_match_nothing():
    shorter = PARSE[:1] + PARSE[3:]
    assert new_numbers(numbered(parse=PARSE), numbered(parse=shorter)) == [
        1,
        None,
        None,
        2,
        3,
        4,
        5,
    ]


def test_functions_are_followed_through_renamed_files_and_new_names():
    old = {"a.c": numbered(parse=PARSE, send=SEND)}
    new = {
        "b.c": numbered(transmit=["int transmit(void)", *SEND[1:]]),
        "c.c": numbered(parse=PARSE),
    }
    matched = match_lines(old, new)
    assert [matched["a.c", n] for n in range(1, 8)] == [("c.c", n) for n in range(1, 8)]
    assert [matched["a.c", n] for n in range(9, 13)] == [("b.c", n) for n in range(2, 6)]


def test_lines_are_followed_into_a_new_helper():
    new = numbered(helper=["void helper(void)", *SEND[1:4]], send=[SEND[0], "helper();", SEND[4]])
    assert new_numbers(numbered(send=SEND), new) == [5, 2, 3, 4, 7]


@pytest.mark.parametrize("seed", range(20))
def test_shuffled_and_padded_functions_match_line_for_line(seed):
    rng = Random(seed)
    functions = {
        f"f{n}": [text for i in range(rng.randint(1, 9)) for text in (f"if(v{i})", "return 1;")]
        for n in range(8)
    }
    old = numbered(**functions)
    new, wanted = [], {}
    for name in rng.sample(sorted(functions), len(functions)):
        for number, _, text in (line for line in old if line[1] == name):
            if text.startswith("if") and rng.random() < 0.3:
                new += numbered(len(new) + 1, **{name: [f"if(new{number})", "return 1;"]})
            new.append((len(new) + 1, name, text))
            wanted["a.c", number] = "b.c", len(new)
    assert match_lines({"a.c": old}, {"b.c": new}) == wanted
