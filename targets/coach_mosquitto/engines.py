"""Private keys held by an OpenSSL engine, which the adapter builds beside its modules."""

from random import Random

from coach_mosquitto.chance import usual
from coverage_coach import MODULES_FOLDER, Option

#: OpenSSL loads the engine NAME from NAME.so in this folder.
ENGINE_VARIABLES = {"OPENSSL_ENGINES": MODULES_FOLDER}

ENGINES = ("engine", "engine-without-pin", "engine-without-commands")


def engine_options(rng: Random) -> list[Option]:
    # OpenSSL's own "dynamic" is always there, and refuses to start.
    options = [Option("tls_engine", usual(rng, (*ENGINES, "dynamic")))]
    if rng.random() < 0.8:
        options.append(Option("tls_keyform", "engine"))
    if rng.random() < 0.4:
        options.append(Option("tls_engine_kpass_sha1", "5a" * 20))
    return options
