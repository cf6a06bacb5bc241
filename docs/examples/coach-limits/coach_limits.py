"""Recognises guards that compare something with a configurable limit."""

from collections.abc import Iterator

from attrs import frozen

from coverage_coach import BlockerClass, Case, Evidence, Source, hookimpl

COACH_INTERFACE = 1


@frozen
class Settings:
    #: An option is a limit if its name has one of these words.
    words: tuple[str, ...] = ("max", "limit")


SETTINGS = Settings


@hookimpl
def coach_classify(case: Case, own_settings: Settings) -> Iterator[Evidence]:
    if case.observation.taken_by:
        return  # A probe has shown what it takes.
    for origin in case.origins:
        if origin.source is Source.OPTION and set(origin.name.split("_")) & {*own_settings.words}:
            yield Evidence(
                BlockerClass.ENVIRONMENT,
                subtype="limit",
                weight=0.95 * origin.weight,
                reason=f"{case.test} depends on the limit `{origin.name}`, which nothing reaches.",
                needs=f"a lower `{origin.name}`",
                location=case.location,
            )
            return
