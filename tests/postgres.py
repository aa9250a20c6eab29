"""A real PostgreSQL server on loopback, which a test may restart."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

# It refuses to run as root.
USER = "postgres" if os.geteuid() == 0 else None


class Server:
    def __init__(self, programs, folder):
        self._programs, self._data, self._numbers = programs, folder / "data", itertools.count()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._run("initdb", "-D", self._data, "-U", "forge", "-A", "trust", "-E", "UTF8", "-N")

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -F"
        self._run("pg_ctl", "start", "-D", self._data, "-o", options, "-l", self._data / "log")

    def stop(self, mode="fast"):
        self._run("pg_ctl", "stop", "-D", self._data, "-m", mode)

    def new_database(self):
        name = f"store_{next(self._numbers)}"
        self._run("createdb", "-h", "127.0.0.1", "-p", self.port, "-U", "forge", name)
        return f"postgresql://forge@127.0.0.1:{self.port}/{name}"

    def _run(self, program, *arguments):
        command = [self._programs / program, *map(str, arguments)]
        subprocess.run(command, user=USER, cwd="/", check=True, stdout=subprocess.DEVNULL)


@contextmanager
def running_server():
    debians = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)
    if not (initdb := next(iter(debians), None) or shutil.which("initdb")):
        pytest.skip("PostgreSQL is not installed")
    with tempfile.TemporaryDirectory() as folder:
        if USER:
            shutil.chown(folder, USER)
        server = Server(Path(initdb).parent, Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.stop("immediate")
