"""Scripts for what release 2.1 added to the module interface. docs/mosquitto.md describes them."""

from random import Random

from attrs import evolve

from coach_mosquitto.chance import pick, times, usual
from coach_mosquitto.modules.scripts import module_setup
from coach_mqtt.names import CLIENT_IDS, TOPICS
from coverage_coach import Option, Setup

#: The numbers of the events that 2.1 has, and one more.
_EVENTS = range(1, 32)


def newer_module_setup(rng: Random, plain: bool) -> Setup:
    setup = module_setup(rng, plain or rng.random() < 0.3)
    if plain or rng.random() < 0.3:
        return setup
    lines = (line for _ in times(rng, 1, 2) for line in _lines(rng))
    script = tuple(Option(f"plugin_opt_{key}", value) for key, value in lines)
    return evolve(setup, options=setup.options + script)


def _lines(rng: Random) -> list[tuple[str, str]]:
    client, topic = usual(rng, (*CLIENT_IDS, "-")), usual(rng, (*TOPICS[:3], "-", "#"))
    qos = pick(rng, "0122")
    match rng.randrange(9):
        case 0 | 1 | 2:
            verb = pick(rng, ("restore", "restore_and_undo"))
            return [("on_restore", f"{verb} {client} {topic} {qos} {usual(rng, '102')}")]
        case 3:
            return [("login", "delay"), ("on_tick", f"complete {client} {pick(rng, '001')}")]
        case 4:
            return [("on_login", f"set_id {pick(rng, (client, 'malformed', 'new'))}")]
        case 5:
            return [(f"on_{pick(rng, ('write', 'tick'))}", f"will {client} {topic} {qos}")]
        case 6:
            return [(f"on_{pick(rng, ('init', 'write'))}", f"introduce {usual(rng, (1, 2000))}")]
        case 7:
            verb = pick(rng, ("register", "unregister"))
            return [("on_init", f"{verb} {event}") for event in rng.sample(_EVENTS, 8)]
    return [("on_init", pick(rng, ("readers", "patterns")))]
