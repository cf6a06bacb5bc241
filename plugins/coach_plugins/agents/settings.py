"""What the user tells the `llm` builder."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from attrs import field, fields, frozen

from coverage_coach import CoachError

PREFIX = "COACH_LLM_"
#: No field of the record, so that it cannot end up wherever settings are shown or stored.
KEY_VARIABLE = f"{PREFIX}KEY"


def _at_least(least: int) -> Any:
    def check(_record: object, attribute: Any, value: int) -> None:
        if value < least:
            raise CoachError(f"{attribute.name} must be at least {least}, not {value}")

    return check


def _check_url(_record: object, _attribute: object, url: str) -> None:
    """Its messages never quote the address, in case it does hold a secret."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not url.isprintable():
        raise CoachError("url must be an address such as http://127.0.0.1:8080/v1")
    if "@" in parts.netloc or parts.query:
        raise CoachError(f"url cannot hold a login or a query; a key goes in {KEY_VARIABLE}")


@frozen
class LlmSettings:
    #: The base of an OpenAI-compatible API. There is no default: source code is sent there.
    url: str = field(validator=_check_url)
    model: str
    #: How often the other builders must have repeated a repair in vain at a guard, once each has
    #: had a turn there. One kind alone is given up before this many. 0 asks the model at once.
    after: int = field(default=12, validator=_at_least(0))
    #: For the whole campaign. With `tokens`, it bounds what the campaign can cost.
    conversations: int = field(default=20, validator=_at_least(1))
    #: These three are for one conversation. Tokens are counted as billed: sent and received.
    turns: int = field(default=12, validator=_at_least(1))
    tokens: int = field(default=100_000, validator=_at_least(1))
    seconds: int = field(default=300, validator=_at_least(1))
    #: These three are for one request.
    reply_tokens: int = field(default=4096, validator=_at_least(1))
    timeout: int = field(default=120, validator=_at_least(1))
    retries: int = field(default=2, validator=_at_least(0))


def key_from(variables: Mapping[str, str]) -> str:
    known = [KEY_VARIABLE, *(PREFIX + each.name.upper() for each in fields(LlmSettings))]
    for name in variables:
        if name.startswith(PREFIX) and name not in known:
            raise CoachError(f"unknown variable {name}; known: {', '.join(known)}")
    key = variables.get(KEY_VARIABLE, "").strip()
    # The HTTP library would refuse it too, but by quoting it.
    if not (key.isascii() and key.isprintable()):
        raise CoachError(f"{KEY_VARIABLE} holds a character that a key cannot have")
    return key
