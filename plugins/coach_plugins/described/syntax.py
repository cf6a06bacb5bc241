"""A config as a list of options, and back.

Whatever is not one plain option, such as a section's heading or a block in braces, is kept as
it stands, in the value of an option that has no name.
"""

import re
from collections.abc import Iterable

from coverage_coach import Option

#: A line that is indented, or that opens or closes a block, goes with the one before it.
_ENTRY_END = re.compile(r"\n(?![ \t{}])")


class Syntax:
    def __init__(self, form: str) -> None:
        """`form` is how one option is written, such as "{name} = {value}"."""
        self._before, self._between, self._after = re.split(r"\{name\}|\{value\}", form)[:3]
        before, between, after = (
            r"[ \t]*".join(("", *map(re.escape, part.split()), ""))
            for part in (self._before, self._between, self._after)
        )
        between = between if self._between.strip() else r"[ \t]+"
        self._pattern = re.compile(rf"{before}([A-Za-z_][\w.-]*){between}(\S.*?){after}")

    def parse(self, text: str) -> tuple[Option, ...]:
        lines = [line.rstrip() for line in text.split("\n") if line.strip()[:1] not in ("", "#")]
        return tuple(
            Option(*match.groups()) if (match := self._match(entry)) else Option("", entry)
            for entry in _ENTRY_END.split("\n".join(lines))
            if entry
        )

    def _match(self, entry: str) -> re.Match[str] | None:
        return None if entry[0].isspace() else self._pattern.fullmatch(entry)

    def render(self, options: Iterable[Option]) -> bytes:
        """Surrogate escapes stand for bytes that are not UTF-8."""
        return "".join(f"{self._line(each)}\n" for each in options).encode(errors="surrogateescape")

    def _line(self, option: Option) -> str:
        if not option.name:
            return option.value
        between = self._between if option.value else self._between.rstrip()
        return f"{self._before}{option.name}{between}{option.value}{self._after}"
