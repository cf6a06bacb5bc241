"""A plugin that does what its settings say. This runs inside the broker's process.

It calls the broker only through a plugin's documented context, and reads what events hand it.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

from amqtt.plugins.base import BaseAuthPlugin, BaseTopicPlugin  # type: ignore[import-untyped]

_ANSWERS = {"allow": True, "deny": False, "defer": None}
#: An action can set off the event in which it runs.
_MOST_ACTIONS = 8


class Stub(BaseAuthPlugin, BaseTopicPlugin):  # type: ignore[misc]
    @dataclass
    class Config:
        #: For `login`, `subscribe`, `publish` and `receive`: allow, deny or defer.
        answers: dict[str, str] = field(default_factory=dict)
        #: For each event, an action and then its arguments.
        on: dict[str, list[Any]] = field(default_factory=dict)

    def __init__(self, context: Any) -> None:
        super().__init__(context)
        self._actions_left = _MOST_ACTIONS
        for event, action in self.config.on.items():
            setattr(self, f"on_{event}", partial(self._act, *action))

    async def authenticate(self, **_: object) -> bool | None:
        return _ANSWERS[self.config.answers.get("login", "allow")]

    async def topic_filtering(self, *, action: str, **_: object) -> bool | None:
        return _ANSWERS[self.config.answers.get(action, "allow")]

    async def _act(self, name: str, *arguments: Any, **given: object) -> None:
        self._actions_left -= 1
        if self._actions_left < 0:
            return
        match name, arguments:
            case "broadcast_message" | "retain_message", (topic, payload, qos):
                await getattr(self.context, name)(topic, payload.encode(), qos)
            case "add_subscription", _:
                await self.context.add_subscription(*arguments)
            case "inspect", (client_id,):
                context = self.context
                state = list(context.sessions), context.subscriptions, context.retained_messages
                context.logger.info(f"{context.get_session(client_id)!r} {state!r}")
            case "audit", _:
                self.context.logger.info({key: _described(value) for key, value in given.items()})


def _described(value: Any) -> object:
    """All that can be read from a packet or session that an event hands over."""
    members = (name for name in dir(type(value)) if not name.startswith("_"))
    readable = (name for name in members if isinstance(getattr(type(value), name), property))
    facts = {name: getattr(value, name) for name in readable if name != "next_packet_id"}
    return repr(value), facts, value.to_bytes() if hasattr(value, "fixed_header") else None
