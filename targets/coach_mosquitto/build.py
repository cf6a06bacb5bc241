"""Building the broker with its own makefiles."""

from collections.abc import Sequence
from pathlib import Path

from attrs import evolve

from coach_mosquitto.source import RELEASE, pinned_release
from coach_plugins.gcc import Recipe, build_server, is_build_input
from coach_plugins.sources import read_source
from coverage_coach import Build, CoachError

_LANDMARKS = ("config.mk", "src/Makefile", "src/mosquitto.c")

_RECIPE_2_0 = Recipe(
    name="mosquitto",
    goals=(("src", "mosquitto"),),
    packages={
        "openssl/": "libssl-dev (openssl-devel on Fedora)",
        "cjson/": "libcjson-dev (cjson-devel on Fedora)",
        "libwebsockets.h": "libwebsockets-dev",
        "microhttpd.h": "libmicrohttpd-dev",
        "systemd/": "libsystemd-dev",
        "tcpd.h": "libwrap0-dev",
        "argon2.h": "libargon2-dev",
    },
)
#: The features switched off here each need one more library.
_RECIPE_2_1 = evolve(
    _RECIPE_2_0,
    goals=(("libcommon", "libmosquitto_common.a"), *_RECIPE_2_0.goals),
    variables=dict.fromkeys(("WITH_HTTP_API", "WITH_EDITLINE", "WITH_SQLITE", "WITH_ARGON2"), "no"),
)


def build_broker(
    source: Path | None, arguments: Sequence[str], version: str | None = None
) -> Build:
    """Build the user's folder or tarball, or else a release."""
    if source and version is not None:
        raise CoachError(f"give either mosquitto@{version} or --source, not both")
    release = RELEASE if version is None else version
    tree = read_source(source or pinned_release(release), is_build_input)
    for landmark in _LANDMARKS:
        if landmark not in tree.files:
            raise CoachError(f"{source} is not mosquitto's source: it has no {landmark}")
    recipe = _RECIPE_2_1 if "libcommon/Makefile" in tree.files else _RECIPE_2_0
    return evolve(build_server(tree, recipe, arguments), forkable=True)


def has_framing(build: Build) -> bool:
    """From 2.1 on, the broker itself reads WebSocket frames and PROXY headers."""
    return (build.source_root / "src/proxy_v2.c").exists()


def has_newer_interface(build: Build) -> bool:
    """From 2.1 on, modules can also store sessions and put off a login."""
    return (build.source_root / "include/mosquitto/broker.h").exists()
