"""Runs an outside tool, and ends it when the job's process does. Usage: LOG FOLDER COMMAND..."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from backend.runtime.processes import when_parent_ends

if __name__ == "__main__":
    log_path, folder, *command = sys.argv[1:]
    when_parent_ends(lambda: os.killpg(0, signal.SIGKILL))
    # The tool gets the user's own Python path, and not ours.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONSAFEPATH"}
    environment["HF_HUB_DISABLE_TELEMETRY"] = "1"
    with Path(log_path).open("w") as log:
        try:
            code = subprocess.call(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=folder,
                env=environment,
            )
        except OSError as error:
            code = 127
            print(error, file=log)
    os._exit(code % 256)
