"""The broker's config syntax, and the launch that every other one extends."""

from collections.abc import Iterable

from coverage_coach import Launch, Option

CONFIG_NAME = "broker.conf"

BASELINE = Launch(
    options=(
        Option("listener", "1883 127.0.0.1"),
        Option("allow_anonymous", "true"),
        # Started as root, the broker otherwise becomes `nobody` and cannot write its counters.
        Option("user", "root"),
    ),
    arguments=("-c", CONFIG_NAME),
)


def render(options: Iterable[Option]) -> bytes:
    """One line for each option. Surrogate escapes stand for bytes that are not UTF-8."""
    lines = [f"{o.name} {o.value}\n" if o.value else f"{o.name}\n" for o in options]
    return "".join(lines).encode(errors="surrogateescape")
