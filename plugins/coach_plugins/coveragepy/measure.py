"""Runs a script under coverage.py: `measure.py ROOT SCRIPT ARGUMENT...` measures the code in ROOT.

This runs inside the server's process, at every execution, so it imports nothing of this project.
"""

import gc
import os
import re
import runpy
import sys
import tempfile
import traceback

FOLDER_VARIABLE = "COACH_COVERAGE_FOLDER"
DATA_PREFIX = ".coverage."


def main() -> None:
    # The process is short-lived. Collections would slow it, and run finalisers at odd moments.
    gc.disable()
    import coverage

    root, script = sys.argv[1:3]
    del sys.argv[:2]
    sys.path[0] = root
    data_file = None
    if folder := os.environ.get(FOLDER_VARIABLE):
        # A restarted server can have the same process id and the same random numbers.
        handle, data_file = tempfile.mkstemp(prefix=DATA_PREFIX, dir=folder)
        os.close(handle)
    pattern = re.sub(r"[][*?]", "?", root) + "/*"
    measurement = coverage.Coverage(data_file, branch=True, config_file=False, include=pattern)
    # The script's own imports of other libraries come first, and are quicker untraced.
    serve = runpy.run_path(script)["main"]
    measurement.start()
    status = 0
    try:
        serve()
    except Exception:
        traceback.print_exc()
        status = 1
    finally:
        measurement.stop()
        measurement.save()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # Taking the interpreter apart would only cost time.


if __name__ == "__main__":
    main()
