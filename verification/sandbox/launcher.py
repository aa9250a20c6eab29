"""The script that starts a confined command and outlives it.

It stays outside the confinement, so that it can end the command's whole process group even when
the caller was killed: its standard input is a pipe from the caller, and end of file is the signal.
It runs for every candidate, so it imports little.
"""

import ctypes
import json
import os
import resource
import select
import signal
import sys
from contextlib import suppress

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_OPEN_FILES = 256


def main(orders_text: str) -> None:
    orders = json.loads(orders_text)
    report = orders["report_fd"]
    os.set_inheritable(report, False)  # The command must not be able to forge a report.
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    child_exited, wake_up = os.pipe()
    os.set_blocking(wake_up, False)
    signal.set_wakeup_fd(wake_up)
    signal.signal(signal.SIGCHLD, lambda *_: None)

    child = os.fork()
    if child == 0:
        try:
            os.setpgid(0, 0)
            _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            _limit(
                orders["memory_bytes"], orders["disk_bytes"], addresses=orders["limits_addresses"]
            )
            if orders["landlock"]:
                needs = {name: orders[name] for name in ("gpu", "counters", "accepts")}
                _confine(orders["landlock"], orders["readable"], orders["writable"], **needs)
            os.execv(orders["command"][0], orders["command"])
        except BaseException as error:
            os.write(report, json.dumps({"error": str(error)}).encode() + b"\n")
        os._exit(1)

    with suppress(OSError):
        os.setpgid(child, child)  # Both sides set it, since either may run first.
    exit_code = _wait_and_end_group(child, child_exited)
    with suppress(BrokenPipeError):
        os.write(report, json.dumps({"exit_code": exit_code}).encode() + b"\n")
        if not select.select([0], [], [], 0)[0] or os.read(0, 1):  # A live caller sends a byte.
            return
    import shutil

    shutil.rmtree(orders["scratch"], ignore_errors=True)  # The caller is gone.


def _wait_and_end_group(child: int, child_exited: int) -> int:
    status = None
    while status is None and 0 not in select.select([0, child_exited], [], [])[0]:
        os.read(child_exited, 4096)
        with suppress(ChildProcessError):
            # Orphans come to us too, and would pile up as zombies.
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == child:
                    status = ended[1]
    with suppress(OSError):
        os.killpg(child, signal.SIGKILL)
    if status is None:
        os.kill(child, signal.SIGKILL)  # Unconfined, it may have left its group.
        status = os.waitpid(child, 0)[1]
    with suppress(ChildProcessError):
        while True:
            os.waitpid(-child, 0)
    return os.waitstatus_to_exitcode(status)


def _limit(memory_bytes: int, disk_bytes: int, *, addresses: bool) -> None:
    for name, limit in (
        # Address space runs ahead of real use, which the watchdog measures. This is the backstop.
        (resource.RLIMIT_AS, 2 * memory_bytes if addresses else resource.RLIM_INFINITY),
        (resource.RLIMIT_FSIZE, disk_bytes),
        (resource.RLIMIT_NOFILE, _OPEN_FILES),
        (resource.RLIMIT_CORE, 0),
    ):
        with suppress(ValueError, OSError):  # macOS refuses some; so does a lower hard limit.
            resource.setrlimit(name, (limit, limit))


def _confine(
    version: int,
    readable: list[str],
    writable: list[str],
    *,
    gpu: bool,
    counters: bool,
    accepts: bool,
) -> None:
    # Loaded as siblings: importing them through the package would load psutil for nothing.
    sys.path.append(os.path.dirname(__file__))  # noqa: PTH120
    landlock, seccomp = __import__("landlock"), __import__("seccomp")
    landlock.restrict(version, readable, writable)
    landlock.drop_capabilities(keep_counters=counters)
    seccomp.restrict(
        signals=version < landlock.SIGNALS_SINCE,
        truncation=version < landlock.TRUNCATION_SINCE,
        gpu=gpu,
        accepts=accepts,
    )


def _prctl(setting: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(setting, int(value), 0, 0, 0)


if __name__ == "__main__":
    main(sys.argv[1])
