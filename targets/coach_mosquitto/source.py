"""A release, downloaded once and checked against its hash."""

import hashlib
import re
import shutil
import subprocess
from pathlib import Path
lazy import http.client
lazy import urllib.request

from coverage_coach import CoachError, cached_folder

RELEASE = "2.0.21"

# Debian's tarball and upstream's are packed differently, so each has its own hash.
_DEBIAN_PATH = "pool/main/m/mosquitto/mosquitto_{}.orig.tar.gz"
_DEBIAN_SHA256 = {
    "2.0.11": "7b36a7198bce85cf31b132f5c6ee36dcf5dadf86fb768501eb1e11ce95d4f78a",
    "2.0.21": "551daff96cd0675faf888f8881536177934424ecc45924fecf94cffe207f6e81",
    "2.1.2": "a8e37cc4c1d4141e56c5a8729c5fa36b1f0b1ca95378a12131d68f0509de122a",
}
_UPSTREAM_URL = "https://mosquitto.org/files/source/mosquitto-{}.tar.gz"
_UPSTREAM_SHA256 = {
    "2.0.21": "7ad5e84caeb8d2bb6ed0c04614b2a7042def961af82d87f688ba33db857b899d",
    "2.1.2": "fd905380691ac65ea5a93779e8214941829e3d6e038d5edff9eac5fd74cbed02",
}

#: Long enough for a slow link, short enough that a silent firewall does not look like a hang.
_SILENCE_SECONDS = 30
_USE_SOURCE = "give a folder or a tarball of its source with --source"


def pinned_release(version: str = RELEASE) -> Path:
    if not re.fullmatch(r"[0-9]{1,3}(\.[0-9]{1,3}){2}", version):
        raise CoachError(f"{version!r} is no version of mosquitto; write one as mosquitto@2.1.2")
    name = f"mosquitto-{version}.tar.gz"
    folder = cached_folder(
        f"downloads/mosquitto-{version}",
        lambda folder: (folder / name).write_bytes(_download(version)),
    )
    return folder / name


def _download(version: str) -> bytes:
    failures = []
    for place, url, sha256 in _places(version):
        try:
            with urllib.request.urlopen(url, timeout=_SILENCE_SECONDS) as reply:
                data: bytes = reply.read()
        except OSError as error:
            failures.append(f"{place}: {getattr(error, 'reason', error)}")
        except http.client.HTTPException as error:
            failures.append(f"{place}: {type(error).__name__}")
        else:
            if hashlib.sha256(data).hexdigest() == sha256:
                return data
            failures.append(f"{place}: the file has the wrong checksum")
    causes = "; ".join(failures) or "only Debian's tarball is known, and apt has no Debian mirror"
    raise CoachError(f"cannot download mosquitto {version} ({causes}); {_USE_SOURCE}")


def _places(version: str) -> list[tuple[str, str, str]]:
    """Each with what to call it, its address and the hash of what it must give."""
    debian = _DEBIAN_SHA256.get(version) or _indexed_sha256(version)
    if not debian:
        raise CoachError(
            f"no checksum is known for mosquitto {version}, only for {', '.join(_DEBIAN_SHA256)} "
            f"and the versions in apt's index of sources; {_USE_SOURCE}"
        )
    places = []
    # The mirror is described and not named: its address can be private, or hold a password.
    if mirror := _debian_mirror():
        places.append(("apt's Debian mirror", mirror + _DEBIAN_PATH.format(version), debian))
    if upstream := _UPSTREAM_SHA256.get(version):
        url = _UPSTREAM_URL.format(version)
        places.append((url, url, upstream))
    return places


def _indexed_sha256(version: str) -> str | None:
    """From the signed index that apt keeps where `deb-src` is switched on."""
    name = re.escape(Path(_DEBIAN_PATH.format(version)).name)
    index = _apt("apt-cache", "showsrc", "mosquitto")
    found = re.search(rf"^ ([0-9a-f]{{64}}) \d+ {name}$", index, re.MULTILINE)
    return found[1] if found else None


def _debian_mirror() -> str | None:
    addresses = _apt("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)")
    return next((address for address in addresses.split() if address.endswith("/debian/")), None)


def _apt(*command: str) -> str:
    if shutil.which(command[0]) is None:
        return ""
    return subprocess.run(command, capture_output=True, text=True).stdout
