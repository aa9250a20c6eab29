"""Starts the product's Python processes by forking one that has already imported their libraries.

A test's process spends most of its life importing SQLAlchemy, Numba or PyTorch. A forked one is
still a process of its own, with its own arguments, environment, descriptors and sandbox. It is not
the child of what started it, so tests of start-up and of the process tree are marked `cold_start`.
`pytest --cold-start` runs every test that way.
"""

import inspect
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack
from multiprocessing.connection import Connection
from pathlib import Path

from tests.fork_server import without_shell
from verification.tasks.operators.machine import GUEST

SERVERS = "KERNELFORGE_TEST_FORK_SERVERS"
"""The folder of their sockets. Without it, every process starts cold."""
USES_MODELS = "KERNELFORGE_TEST_USES_MODELS"
COLD_WORD = "KERNELFORGE_TEST_COLD_WORD"
"""A command that holds this word starts cold."""

_LIBRARIES = {
    "product": ["tests.preloaded"],
    "models": ["tests.preloaded", "trl.trainer.grpo_trainer", "trl.trainer.sft_trainer", "peft"],
    "reference": ["torch._dynamo", "onnxscript", "torch.onnx._internal.exporter._compat"],
    "candidate": ["torch"],  # Triton must first be told to interpret, and Dynamo imports it.
    "launcher": ["json", "pkgutil", "resource"],  # For compilers and what they build.
}
_PACKAGES = ("backend.", "dashboard.")
_MODEL_SCRIPTS = ("/convert_hf_to_gguf.py", "/own_training.py", "from q4nx import")
_ROOT = str(Path(__file__).resolve().parents[1])
_SCRIPTS = [str(Path(sys.executable).with_name(name)) for name in ("kernelforge", "dask")]
# Libraries read these as they load.
_SETTINGS = {"OMP_NUM_THREADS": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "CUDA_VISIBLE_DEVICES": ""}
_READ_AT_START = "LD_", "DASK_", "HF_HOME", "LC_", "LANG", "PYTHONIO", "PYTHONHASH"


def start_servers():
    """Each imports nothing until it is first used. Closing the result ends them."""
    cleanup = ExitStack()
    folder = os.environ[SERVERS] = cleanup.enter_context(tempfile.TemporaryDirectory())
    for name, modules in _LIBRARIES.items():
        with socket.create_server(f"{folder}/{name}", family=socket.AF_UNIX) as listener:
            server = subprocess.Popen(
                [sys.executable, "-m", "tests.fork_server", str(listener.fileno()), *modules],
                cwd=_ROOT,
                env=os.environ | _SETTINGS | {"KERNELFORGE_HOME": f"{folder}/home"},
                stdin=subprocess.PIPE,
                pass_fds=[listener.fileno()],
            )
        cleanup.enter_context(server)
    return cleanup


def _server_for(command, environment):
    if SERVERS not in os.environ or len(command) < 2:
        return None
    if COLD_WORD in os.environ and os.environ[COLD_WORD] in " ".join(command):
        return None
    if command[0] == sys.executable and "launcher.py" in "".join(command[1:4]):
        return _server_in_sandbox(json.loads(command[-1])["command"])
    if command[0] == sys.executable and any(map("".join(command[1:4]).count, _MODEL_SCRIPTS)):
        return "models"
    is_ours = command[0] in _SCRIPTS or (
        command[:2] == [sys.executable, "-m"] and command[2].startswith(_PACKAGES)
    )
    if is_ours and _start_up_settings(environment) == _USUAL_SETTINGS:
        runs_models = USES_MODELS in os.environ and "backend.runtime.executor" in command
        return "models" if runs_models else "product"
    return None


def _server_in_sandbox(command):
    _, (program, *arguments) = without_shell(command)
    if program != sys.executable:
        return "launcher"
    if str(GUEST) in arguments:
        role = arguments[arguments.index(str(GUEST)) + 1]
        return {"reference": "reference", "candidate": "candidate", "build": "candidate"}.get(role)
    is_export_script = len(arguments) == 1
    return "reference" if is_export_script else None


def _start_up_settings(environment):
    paths = set(environment.get("PYTHONPATH", "").split(os.pathsep)) - {"", _ROOT}
    names = {name for name in environment if name.startswith(_READ_AT_START)} - _SETTINGS.keys()
    return paths, {name: environment[name] for name in names}


_USUAL_SETTINGS = _start_up_settings(os.environ)


class ForkingPopen(subprocess.Popen):
    """Any command that no server fits is started as usual."""

    _server = None
    _SIGNATURE = inspect.signature(subprocess.Popen._execute_child)

    def _execute_child(self, *arguments):
        given = self._SIGNATURE.bind(self, *arguments).arguments
        is_listed = isinstance(self.args, list | tuple)
        command = [*map(os.fsdecode, self.args)] if is_listed else []
        environment = dict(os.environ if given["env"] is None else given["env"])
        if not (name := _server_for(command, environment)):
            return super()._execute_child(*arguments)

        pipes = [given[f"{x}{end}"] for x in ("p2c", "c2p", "err") for end in ("read", "write")]
        standard = enumerate((given["p2cread"], given["c2pwrite"], given["errwrite"]))
        descriptors = {number: number if each == -1 else each for number, each in standard}
        descriptors |= {each: each for each in given["pass_fds"]}
        stream = socket.socket(socket.AF_UNIX)
        stream.connect(f"{os.environ[SERVERS]}/{name}")
        socket.send_fds(stream, [b"-"], [*descriptors.values()])
        self._server, self._hearing = Connection(stream.detach()), threading.Lock()
        request = {
            "numbers": [*descriptors],
            "arguments": command[command[0] == sys.executable :],
            "environment": environment,
            "folder": Path(given["cwd"] or "").absolute(),
            "session": given["start_new_session"],
            "group": None if given["process_group"] == -1 else given["process_group"],
        }
        self._server.send(request)
        self.pid = self._server.recv()
        return self._close_pipe_fds(*pipes)

    def poll(self):
        return self._exit_code_within(0) if self._server else super().poll()

    def wait(self, timeout=None):
        if not self._server:
            return super().wait(timeout)
        if self._exit_code_within(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def _exit_code_within(self, seconds):
        if self.returncode is None and self._server.poll(seconds):
            with self._hearing:
                if self.returncode is None:
                    self.returncode = self._server.recv()
        return self.returncode
