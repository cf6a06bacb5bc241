"""The pinned release, downloaded once and checked against its hash."""

import hashlib
import shutil
import subprocess
from pathlib import Path

from coverage_coach import CoachError, cached_folder

RELEASE = "2.0.21"

# Debian's tarball and upstream's are packed differently, so each has its own hash.
_DEBIAN_PATH = f"pool/main/m/mosquitto/mosquitto_{RELEASE}.orig.tar.gz"
_DEBIAN_SHA256 = "551daff96cd0675faf888f8881536177934424ecc45924fecf94cffe207f6e81"
_UPSTREAM_URL = f"https://mosquitto.org/files/source/mosquitto-{RELEASE}.tar.gz"
_UPSTREAM_SHA256 = "7ad5e84caeb8d2bb6ed0c04614b2a7042def961af82d87f688ba33db857b899d"

#: Long enough for a slow link, short enough that a silent firewall does not look like a hang.
_SILENCE_SECONDS = 30


def pinned_release() -> Path:
    name = f"mosquitto-{RELEASE}.tar.gz"
    folder = cached_folder(
        f"downloads/mosquitto-{RELEASE}", lambda folder: (folder / name).write_bytes(_download())
    )
    return folder / name


def _download() -> bytes:
    import http.client
    import urllib.request

    # The mirror is described and not named: its address can be private, or hold a password.
    places = [(_UPSTREAM_URL, _UPSTREAM_URL, _UPSTREAM_SHA256)]
    if mirror := _debian_mirror():
        places.insert(0, ("apt's Debian mirror", mirror + _DEBIAN_PATH, _DEBIAN_SHA256))
    failures = []
    for place, url, sha256 in places:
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
    raise CoachError(
        f"cannot download mosquitto {RELEASE} ({'; '.join(failures)}); "
        "give a folder or a tarball of its source with --source"
    )


def _debian_mirror() -> str | None:
    if shutil.which("apt-get") is None:
        return None
    command = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    addresses = subprocess.run(command, capture_output=True, text=True).stdout.split()
    return next((address for address in addresses if address.endswith("/debian/")), None)
