"""Keeps credentials out of a page that gets passed around.

A secret is left out where it belongs: in a message's field, a setting or a file. But the search
copies and cuts values, so a piece of one of the user's own is also masked wherever it turns up.
"""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cache, cached_property

from coach_plugins.masking import MASK, holds_a_secret, names_a_secret, settings_of, shown_value
from coverage_coach import CampaignReader, Field, Grammar, Message

#: Shorter pieces match ordinary words, and longer ones miss short passwords.
SHORTEST_PIECE, LONGEST_PIECE = 6, 8

_CONFIG_LINE = re.compile(r"^( +[^\s=]+[ =]+)(.*)", re.MULTILINE)
_QUOTED_OPTION = re.compile(r"(?<=`)(\w+ )([^`\s]+)(?=`)")
_WORD = re.compile(rf"[^\s\"'=\\]{{{SHORTEST_PIECE},}}")
_LITERAL = re.compile(r"\"((?:[^\"\\\n]|\\.)*)\"|'((?:[^'\\\n]|\\.)*)'")
_OPERAND = re.compile(rf"(?:{_LITERAL.pattern})(?= vs )|(?<= vs )(?:{_LITERAL.pattern})")
#: A verdict quotes no more of an operand than this.
_OPERAND_LENGTH = 32


def is_secret(field: Field) -> bool:
    return isinstance(field.value, bytes) and (field.secret or names_a_secret(field.path))


def shown_config(text: str) -> str:
    """Prose in which the indented lines are from a config."""
    return _CONFIG_LINE.sub(_shown_option, text)


def _shown_option(name_and_value: re.Match[str]) -> str:
    name, value = name_and_value.groups()
    return name + shown_value(name.strip(), value)


def _own_secrets(campaign: CampaignReader, grammar: Grammar) -> Iterator[bytes]:
    """Those that the user brought, in the starting corpus and its launches."""
    launches, messages = {}, {}
    for (record,) in campaign.rows(
        "SELECT record FROM corpus JOIN scenarios ON scenarios.id = scenario"
        " WHERE role = 'starting'"
    ):
        scenario = json.loads(record)
        launches[repr(scenario["launch"])] = scenario["launch"]
        sent = (step["message"] for step in scenario.get("steps", ()) if "message" in step)
        messages.update({repr(message): message for message in sent})
    for message in messages.values():
        for path, value, *_ in grammar.fields(Message(**message)):
            if isinstance(value, bytes) and names_a_secret(path):
                yield value
    for launch in launches.values():
        settings = [(name, value) for _, name, value in settings_of(launch)]
        yield from (value.encode() for name, value in settings if holds_a_secret(name, value))
        named = {value for name, value in settings if names_a_secret(name)}
        for file in launch.get("files", ()):
            if file["name"] in named or names_a_secret(file["name"] + file.get("format", "")):
                yield file.get("text", "").encode()


def _pieces(text: str) -> Iterator[str]:
    for word in _WORD.findall(text):
        size = min(len(word), LONGEST_PIECE)
        yield from (word[at : at + size] for at in range(len(word) - size + 1))


class Secrets:
    def __init__(self, campaign: CampaignReader, grammar: Grammar, sources: Iterable[str]) -> None:
        self._source = "\n".join(sources)
        self._pieces = {
            piece
            for secret in set(_own_secrets(campaign, grammar))
            for spelling in (secret.decode(errors="replace"), secret.hex())
            for piece in _pieces(spelling)
        }
        self._shown_word = cache(self._word)

    def scrub(self, text: str) -> str:
        if "`" in text:
            text = _QUOTED_OPTION.sub(_shown_option, text)
        if " vs " in text:
            text = _OPERAND.sub(self._operand, text)
        return _WORD.sub(lambda word: self._shown_word(word[0]), text) if self._pieces else text

    def _word(self, word: str) -> str:
        sizes = range(SHORTEST_PIECE, LONGEST_PIECE + 1)
        found = {word[at : at + size] for size in sizes for at in range(len(word))} & self._pieces
        # To mask a word of the server's own, such as "password", would give it away.
        return MASK if any(piece not in self._source for piece in found) else word

    def _operand(self, quoted: re.Match[str]) -> str:
        """The server compares passwords like any other text, so only its own constants show."""
        return quoted[0] if quoted[0][1:-1] in self._literals else MASK

    @cached_property
    def _literals(self) -> set[str]:
        return {"".join(found)[:_OPERAND_LENGTH] for found in _LITERAL.findall(self._source)}
