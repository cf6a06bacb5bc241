"""Starts the broker: `serve.py CONFIG`. This runs inside the broker's process.

amqtt's own command keeps running after a failed start, and dies on SIGTERM without shutting down.
"""

import asyncio
import logging
import signal
import sys
from contextlib import suppress
from importlib import import_module

#: A shutdown can wait for ever on a client that stays connected. It is bounded in turns of the
#: event loop, since no time passes. An idle turn takes microseconds, so the bound is generous.
SHUTDOWN_TURNS = 2000

#: Not the broker's own: it stands for the `-d` flag of amqtt's command.
DEBUG_OPTION = "debug"


def warm_up() -> None:
    """Import what every play would. A plugin's own module runs only if the config names it."""
    import_module("amqtt.broker")
    for name in ("amqtt.utils", "crypt", "encodings.idna", "psutil", "pwdlib.hashers.argon2"):
        with suppress(ImportError):
            import_module(name)


def main() -> None:
    logging.basicConfig(level=logging.WARNING, format="%(levelname)s %(message)s")
    asyncio.new_event_loop().run_until_complete(_serve(sys.argv[-1]))


async def _serve(config: str) -> None:
    from amqtt.broker import Broker  # type: ignore[import-untyped]
    from amqtt.utils import read_yaml_config  # type: ignore[import-untyped]

    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    settings = read_yaml_config(config)
    if not settings:
        # The broker would fall back to listening on every address.
        raise ValueError(f"{config} holds no settings")
    if settings.pop(DEBUG_OPTION, False):
        logging.getLogger("amqtt").setLevel(logging.DEBUG)
    broker = Broker(settings)
    await broker.start()
    await stopping.wait()
    shutdown = asyncio.create_task(broker.shutdown())
    for _ in range(SHUTDOWN_TURNS):
        if shutdown.done():
            await shutdown
            return
        await asyncio.sleep(0)
    logging.warning("The shutdown did not finish")
