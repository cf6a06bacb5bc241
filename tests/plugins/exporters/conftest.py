import shutil
import subprocess

import pytest


@pytest.fixture(scope="session")
def tool():
    """Runs an export's real consumer, and gives all that it printed."""

    def run(*command, **options):
        if "/" not in str(command[0]) and not shutil.which(command[0]):
            pytest.skip(f"{command[0]} is not installed")
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=120, **options
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    return run
