"""How to operate mosquitto."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from random import Random

from coach_mosquitto.build import build_broker
from coach_mosquitto.config import BASELINE, CONFIG_NAME, render
from coach_mosquitto.roots import ROOTS
from coverage_coach import Build, CoachError, File, Hints, Launch, Option, Setup, Source


class Mosquitto:
    protocol: str = "mqtt"
    reader: str = "gcov"
    analyser: str | None = "gimple"
    executor: str = "lockstep"
    roots: Mapping[str, Sequence[str]] = ROOTS
    signals: Sequence[str] = ("SIGHUP", "SIGUSR1", "SIGUSR2", "SIGINT", "SIGTERM")
    facilities: Sequence[Source] = ()
    file_formats: Sequence[str] = ()

    def build(self, source: Path | None, arguments: Sequence[str]) -> Build:
        return build_broker(source, arguments)

    def baseline(self) -> Launch:
        return BASELINE

    def config_files(self, options: Sequence[Option]) -> Sequence[File]:
        return (File(CONFIG_NAME, render(options), "config"),)

    def setup(self, facility: Source, rng: Random, plain: bool = False) -> Setup:
        raise CoachError(f"mosquitto has no facility '{facility}'")

    def side_file(self, format: str, name: str, rng: Random, hints: Hints) -> File:
        raise CoachError(f"mosquitto has no file format '{format}'")
