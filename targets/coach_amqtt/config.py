"""The broker's config, which is nested: the option `a.b` sets the key `b` of the section `a`."""

import json
import re
from collections.abc import Iterable
from typing import Any

from coverage_coach import Launch, Option

CONFIG_NAME = "broker.yaml"

BASELINE = Launch(
    options=(
        Option("listeners.default.type", "tcp"),
        Option("listeners.default.bind", "127.0.0.1:1883"),
        Option("plugins.amqtt.plugins.authentication.AnonymousAuthPlugin.allow_anonymous", "true"),
    ),
    arguments=(CONFIG_NAME,),
)

#: A plugin's key is the dotted path of its class, which ends at the first capitalised part.
_PLUGIN = re.compile(r"plugins\.((?:[a-z_]\w*\.)+[A-Z]\w*)(?:\.(.+))?")


def render(options: Iterable[Option]) -> bytes:
    """A later option replaces an earlier one. The result is JSON, which is also YAML."""
    config: dict[str, Any] = {}
    for option in options:
        *sections, key = _keys(option.name)
        section = config
        for name in sections:
            if not isinstance(section.get(name), dict):
                section[name] = {}
            section = section[name]
        section[key] = _value(option.value)
    return json.dumps(config, indent=2).encode() + b"\n"


def _keys(name: str) -> list[str]:
    if plugin := _PLUGIN.fullmatch(name):
        return ["plugins", plugin[1], *(plugin[2].split(".") if plugin[2] else ())]
    return name.split(".")


def _value(text: str) -> object:
    """JSON where it is JSON, an empty section where it is empty, and otherwise a string."""
    try:
        return json.loads(text or "{}")
    except ValueError:
        return text
