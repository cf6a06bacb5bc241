"""Plain values, to try in place of the odd ones that the search makes up for options."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from coach_plugins.builders.manual import PROBE
from coverage_coach import Launch, Option

LONGEST_WORD, LARGEST_NUMBER = 64, 65535
_NUMBERS, _WORD = ("10", "1", "0"), "example"


def _is_odd(word: str) -> bool:
    if PROBE in word or len(word) > LONGEST_WORD or not (word.isascii() and word.isprintable()):
        return True
    return word.isdigit() and int(word) > LARGEST_NUMBER


def _odd_words(value: str) -> set[str]:
    """A sign such as `#` may mean something among words, but hardly ever alone."""
    words = set(value.split(" ")) - {""}
    return set(filter(_is_odd, words)) if any(map(str.isalnum, value)) else words


class PlainValues:
    def __init__(self, launches: Iterable[Launch]) -> None:
        self._used: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for option in (option for launch in launches for option in launch.options):
            if option.value.strip() and not _odd_words(option.value):
                self._used[option.name][option.value] += 1

    def in_place_of(self, option: Option) -> list[Option]:
        """Nothing if it is plain already. The value that the launches use most comes first."""
        if not (odd := _odd_words(option.value)):
            return []
        usual = [value for value, _ in self._used[option.name].most_common(1)]
        takes_a_word = usual and not usual[0].lstrip("-").isdigit()
        made_up = (
            " ".join(plain if word in odd else word for word in option.value.split(" "))
            for plain in ((_WORD,) if takes_a_word else _NUMBERS)
        )
        return [Option(option.name, value) for value in dict.fromkeys((*usual, *made_up))]
