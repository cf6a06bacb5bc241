"""`./coach` in a checkout, with a stand-in for Python that records each installation."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
#: As in a real environment, the command works only where it was installed.
PYTHON = """#!/bin/sh
[ "$2" = venv ] || exit 0
for folder; do :; done
echo "$folder" >> "$(dirname "$0")/installations"
mkdir -p "$folder/bin"
echo '#!/bin/sh' | tee "$folder/bin/python" > "$folder/bin/pip"
printf '#!/bin/sh\\necho %s "$@"\\n' "$folder" > "$folder/bin/coach"
chmod +x "$folder"/bin/*
"""


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "scripts", tmp_path / "checkout/scripts")
    for name in ("coach", "pyproject.toml"):
        shutil.copy2(ROOT / name, tmp_path / "checkout")
    write_program(tmp_path / "python", PYTHON)
    monkeypatch.setenv("PYTHON", str(tmp_path / "python"))
    return tmp_path / "checkout"


def write_program(path, text):
    path.write_text(text)
    path.chmod(0o755)


def said(program):
    return subprocess.check_output([program, "status"], text=True).split()


def test_it_installs_once_and_works_through_a_link(checkout, tmp_path):
    (tmp_path / "link").symlink_to(checkout / "coach")
    assert said(checkout / "coach") == said(tmp_path / "link") == [f"{checkout}/.venv", "status"]
    assert (tmp_path / "installations").read_text().count("\n") == 1


def test_a_moved_checkout_installs_anew(checkout, tmp_path):
    said(checkout / "coach")
    moved = checkout.rename(tmp_path / "moved")
    assert said(moved / "coach") == [f"{moved}/.venv", "status"]


@pytest.mark.parametrize(("status", "environments"), [(0, 1), (1, 2)])
def test_an_update_replaces_the_environment_only_if_its_python_is_too_old(
    checkout, tmp_path, status, environments
):
    said(checkout / "coach")
    write_program(checkout / ".venv/bin/python", f"#!/bin/sh\nexit {status}\n")
    os.utime(checkout / ".venv/installed-", (0, 0))
    said(checkout / "coach")
    assert (tmp_path / "installations").read_text().count("\n") == environments


def test_an_old_python_is_refused(checkout, tmp_path):
    write_program(tmp_path / "python", "#!/bin/sh\nexit 1\n")
    done = subprocess.run([checkout / "coach"], capture_output=True, text=True)
    assert done.returncode == 2 and "needs Python 3.15" in done.stderr


def test_another_system_is_sent_to_a_container(checkout, tmp_path, monkeypatch):
    write_program(tmp_path / "uname", "#!/bin/sh\necho Darwin\n")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    done = subprocess.run([checkout / "coach"], capture_output=True, text=True)
    assert done.returncode == 2 and "needs Linux" in done.stderr
    assert not (checkout / ".venv").exists()
