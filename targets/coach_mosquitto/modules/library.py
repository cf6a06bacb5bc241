"""Compiling the stub against the headers of the broker that will load it."""

import hashlib
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import structlog

from coach_mosquitto.engines import ENGINES
from coverage_coach import Build, cached_folder

_SOURCES = Path(__file__).parent / "stub"

_LEGACY = (
    "auth_plugin_version",
    "auth_plugin_init",
    "auth_plugin_cleanup",
    "auth_security_init",
    "auth_security_cleanup",
    "auth_acl_check",
    "auth_unpwd_check",
    "auth_psk_key_get",
)

#: What a module of each interface version exports, after "mosquitto_". No broker knows 99.
ENTRY_POINTS: Mapping[int, Sequence[str]] = {
    5: ("plugin_version", "plugin_init", "plugin_cleanup"),
    4: (*_LEGACY, "auth_start", "auth_continue"),
    3: _LEGACY,
    2: _LEGACY,
    99: _LEGACY[:1],
}

#: The broker takes each callback only once, so a second module needs a file of its own.
TWIN = "v5-twin.so"


def module_name(version: int, lacking: str = "") -> str:
    return f"v{version}-without-{lacking}.so" if lacking else f"v{version}.so"


def build_modules(build: Build) -> Path:
    """The folder of those modules that compile against this release."""
    digest = hashlib.sha256(repr((build.id, ENGINES)).encode())
    for path in (Path(__file__), *sorted(_SOURCES.iterdir())):
        digest.update(path.read_bytes())
    name = f"mosquitto-modules-{digest.hexdigest()[:16]}"
    return cached_folder(name, lambda folder: _compile(build.source_root, folder))


def has_stub(folder: Path) -> bool:
    return any((folder / module_name(version)).exists() for version in ENTRY_POINTS)


def _compile(source_root: Path, folder: Path) -> None:
    headers = [f"-I{source_root / part}" for part in ("include", "lib", "src")]
    for version in ENTRY_POINTS:
        path = folder / module_name(version)
        if _shared_object(path, "stub.c", f"-DINTERFACE={version}", *headers):
            for name, data in _variants(version, path.read_bytes()):
                (folder / name).write_bytes(data)
    first, *others = (folder / f"{engine}.so" for engine in ENGINES)
    if _shared_object(first, "engine.c", "-lcrypto"):
        for other in others:
            shutil.copy(first, other)


def _shared_object(path: Path, source: str, *flags: str) -> bool:
    command = [
        "gcc",
        "-shared",
        "-fPIC",
        "-pipe",
        "-s",
        str(_SOURCES / source),
        *flags,
        "-o",
        str(path),
    ]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode:
        reason = next((line for line in result.stderr.splitlines() if "error" in line), "")
        structlog.get_logger().warning("module left out", module=path.name, reason=reason)
    return not result.returncode


def _variants(version: int, module: bytes) -> Iterator[tuple[str, bytes]]:
    # Misspelling a name in the symbol table hides it from dlsym, and saves some thirty links.
    for entry in ENTRY_POINTS[version]:
        symbol = f"mosquitto_{entry}\0".encode()
        yield module_name(version, entry), module.replace(symbol, b"_" + symbol[1:])
    if version == 5:
        yield TWIN, module
