"""The baseline harness sends plain bytes to the first listener, so a config must open with one."""

from collections.abc import Iterator, Mapping
from itertools import count

import structlog
from attrs import define, field

from coverage_coach import Option

_WRAPPING = ("certfile", "psk_hint", "enable_proxy_protocol")
#: What a listener does to its clients' messages.
_OWN_OPTIONS = (
    *("mount_point", "max_connections", "max_qos", "max_topic_alias"),
    *("use_username_as_clientid", "listener_allow_anonymous"),
)
#: These too belong to a listener under `per_listener_settings true`.
_ACCESS_OPTIONS = (
    *("allow_anonymous", "password_file", "acl_file", "allow_zero_length_clientid"),
    *("auto_id_prefix", "plugin", "auth_plugin", "plugin_opt_events"),
)
#: Beyond the ports that generated setups use.
_FIRST_SPARE_PORT = 2883


@define(eq=False)
class _Listener:
    #: The options of the file that declares it, and where.
    file: list[Option]
    position: int
    options: list[Option] = field(factory=list)

    @property
    def is_plain(self) -> bool:
        return not any(
            o.name in _WRAPPING or (o.name == "protocol" and o.value.split()[:1] != ["mqtt"])
            for o in self.options
        )


def add_plain_listener_if_needed(main: list[Option], included: Mapping[str, list[Option]]) -> None:
    """It treats clients as the config's first plain listener does, or else as its very first."""
    default = _Listener(main, len(main))
    listeners = list(_declared(main, included, default))
    # The broker opens the default listener last.
    if not listeners or any(o.name in ("port", "bind_address") for o in default.options):
        listeners.append(default)
    first = listeners[0]
    if first.is_plain:
        return
    structlog.get_logger().warning(
        "the config's first listener is not plain TCP; inputs go to a plain one before it"
    )
    everything = [option for file in (main, *included.values()) for option in file]
    words = [(o.name, "".join(o.value.split()[:1])) for o in everything]
    apart = ("per_listener_settings", "true") in words
    copied = _OWN_OPTIONS + _ACCESS_OPTIONS if apart else _OWN_OPTIONS
    model = next((listener for listener in listeners if listener.is_plain), first)
    port = next(p for p in count(_FIRST_SPARE_PORT) if ("listener", str(p)) not in words)
    first.file[first.position : first.position] = [
        Option("listener", f"{port} 127.0.0.1"),
        *(option for option in model.options if option.name in copied),
    ]


def _declared(
    file: list[Option], included: Mapping[str, list[Option]], default: _Listener
) -> Iterator[_Listener]:
    """Each file starts in the scope of the default listener."""
    current = default
    for position, option in enumerate(file):
        if option.name == "listener":
            yield (current := _Listener(file, position))
        elif option.name == "include_dir":
            for name, options in included.items():
                if name.startswith(f"{option.value}/"):
                    yield from _declared(options, {}, default)
        current.options.append(option)
