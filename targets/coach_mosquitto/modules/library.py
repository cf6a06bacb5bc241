"""Compiling the stub against the headers of the broker that will load it."""

import hashlib
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import structlog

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


def build_modules(build: Build) -> Path | None:
    """The folder of the modules that compile against this release, or None if none does."""
    digest = hashlib.sha256(build.id.encode())
    for path in (Path(__file__), *sorted(_SOURCES.iterdir())):
        digest.update(path.read_bytes())
    name = f"mosquitto-modules-{digest.hexdigest()[:16]}"
    folder = cached_folder(name, lambda folder: _compile(build.source_root, folder))
    return folder if any(folder.glob("*.so")) else None


def _compile(source_root: Path, folder: Path) -> None:
    headers = [f"-I{source_root / part}" for part in ("include", "lib", "src")]

    def gcc(*arguments: str | Path) -> None:
        command = ["gcc", "-fPIC", "-pipe", *headers, *arguments]
        subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)

    for version in ENTRY_POINTS:
        try:
            gcc("-c", f"-DINTERFACE={version}", _SOURCES / "stub.c")
            gcc("-shared", "-s", "stub.o", "-o", module_name(version))
        except subprocess.CalledProcessError as error:
            log = structlog.get_logger()
            log.warning("module stub left out", version=version, reason=error.stderr[-500:])
            continue
        for name, data in _variants(version, (folder / module_name(version)).read_bytes()):
            (folder / name).write_bytes(data)
    (folder / "stub.o").unlink(missing_ok=True)


def _variants(version: int, module: bytes) -> Iterator[tuple[str, bytes]]:
    # Misspelling a name in the symbol table hides it from dlsym, and saves some thirty links.
    for entry in ENTRY_POINTS[version]:
        symbol = f"mosquitto_{entry}\0".encode()
        yield module_name(version, entry), module.replace(symbol, b"_" + symbol[1:])
    if version == 5:
        yield TWIN, module
