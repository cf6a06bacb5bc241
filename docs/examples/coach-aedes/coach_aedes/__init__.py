"""How to operate aedes, an MQTT broker for Node.js."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from random import Random
from typing import Any

from attrs import evolve

from coach_aedes.v8 import build_package, run_node
from coach_mqtt.names import CREDENTIALS, FILTERS, TOPICS
from coverage_coach import (
    Build,
    CoachError,
    File,
    Hints,
    Launch,
    Option,
    Repair,
    Setup,
    Source,
    Target,
)

RELEASE = "aedes@1.2.0"
CONFIG, RULES = "aedes.json", "rules.json"


class Aedes(Target):
    protocol, dialects = "mqtt", ("3.1", "3.1.1")
    reader = "v8"
    signals = ("SIGTERM",)
    facilities, file_formats = (Source.FILE,), ("rules",)
    cannot: Mapping[str, str] = {
        Repair.INJECT_FAULT: "aedes's calls are made by Node.js",
        Repair.RESTART: "aedes keeps its sessions in memory",
        Repair.RELOAD: "aedes reads its options only once",
        Repair.SET_FLAG: "aedes is a library, without flags",
    }

    def build(self, source: Path | None, arguments: Sequence[str]) -> Build:
        if arguments:
            raise CoachError(f"aedes takes no build arguments, but was given {arguments[0]!r}")
        script = Path(__file__).with_name("serve.mjs")
        build = build_package(RELEASE, source, ("aedes.js", "lib/"), script)
        names = run_node(build.folder / script.name, "--list-options")
        return evolve(build, option_names=tuple(names.split()))

    def baseline(self) -> Launch:
        return Launch(arguments=(CONFIG,))

    def read_config(self, path: Path) -> Launch:
        """A JSON object: the options that the user's program gives to `createBroker`."""
        try:
            settings = json.loads(path.read_bytes()).items()
        except (OSError, ValueError, AttributeError, RecursionError) as error:
            raise CoachError(f"{path}: cannot be read as a JSON object: {error}") from None
        options = tuple(Option(name, json.dumps(value)) for name, value in settings)
        return evolve(self.baseline(), options=options)

    def config_files(self, options: Sequence[Option]) -> list[File]:
        return [File(CONFIG, json.dumps({o.name: _value(o.value) for o in options}).encode())]

    def setup(self, facility: Source, rng: Random, plain: bool = False) -> Setup:
        rules = File(RULES, b"{}", "rules") if plain else self.side_file("", RULES, rng, Hints())
        return Setup((Option("rules", RULES),), (rules,))

    def side_file(self, format: str, name: str, rng: Random, hints: Hints) -> File:
        """For some of the broker's hooks: the users or topics to refuse, and how."""
        users = ["", *dict(CREDENTIALS)]
        subjects = {"preConnect": users, "authenticate": users, "authorizeSubscribe": FILTERS[:6]}
        subjects |= dict.fromkeys(("authorizePublish", "authorizeForward"), TOPICS[:4])
        rules = {
            hook: {"refuse": rng.sample(subjects[hook], 3), "code": rng.choice((None, 1, 4))}
            for hook in rng.sample(list(subjects), rng.randint(1, 2))
        }
        return File(name, json.dumps(rules).encode(), "rules")


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text
