"""What the first release (fe0bbe3, schema 0007) stored and promised, and ways to ask today's code.

`data/store.tar.xz` is a user's folder, made by that release's commands and worker on a host named
`laptop`, at /tmp/kernelforge-release. It holds the store in `home/`, the files and two tiny models
that the jobs name, and `read.json`: what the release printed and exported for each job. Jobs were
cut short by Ctrl-C, Stop, SIGTERM and SIGKILL, and `data/jobs.json` names each. The language model
was the scripted endpoint, the profile has made-up figures, and the GPUs of `gpu-box` are the fake
NVML's. `data/recordings` are exports of that store, and `data/contract.json` is what `facts.py`
found in the release, less what varies from run to run. Afterwards only the path of the virtual
environment was replaced, in three logs and in the explorations' records.

None of it is ever made again: a test here that fails means that a promise is broken. So these
tests use only the public contract, and SQL.
"""

import io
import json
import shutil
import signal
import sqlite3
import sys
from contextlib import closing, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from kernelforge.cli import main

DATA = Path(__file__).with_name("data")
ROOT = Path(__file__).parents[2]
COMMAND = Path(sys.executable).with_name("kernelforge")
JOBS = json.loads((DATA / "jobs.json").read_text())
CONTRACT = json.loads((DATA / "contract.json").read_text())


class Ran(NamedTuple):
    code: int
    out: str
    errors: str


def unpack(folder):
    shutil.unpack_archive(DATA / "store.tar.xz", folder)
    return folder


def run(*arguments):
    """The `kernelforge` command, in this process."""
    out, errors = io.StringIO(), io.StringIO()
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    argv = ["kernelforge", *map(str, arguments)]
    try:
        with patch.object(sys, "argv", argv), redirect_stdout(out), redirect_stderr(errors):
            main()
    except SystemExit as ending:
        return Ran(int(ending.code or 0), out.getvalue(), errors.getvalue())
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    raise AssertionError("the command gave no exit code")


def answer(*arguments):
    """The JSON of a command that must succeed."""
    ran = run(*arguments, "--json")
    assert ran.code == 0, ran.errors
    return json.loads(ran.out)


def sql(query, *values):
    """On the store in the current folder."""
    with closing(sqlite3.connect("home/kernelforge.db", timeout=60)) as database, database:
        database.row_factory = sqlite3.Row
        return [dict(row) for row in database.execute(query, values)]


def rows(table, job):
    return sql(f"SELECT * FROM {table} WHERE job_id = ? ORDER BY id", job)


def changes(then, now, path=""):
    """Where JSON data differs from what it was. A new key is no change."""
    if isinstance(then, dict) and isinstance(now, dict):
        pairs = [(key, value, now.get(key, "no such key")) for key, value in then.items()]
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        pairs = zip(range(len(then)), then, now, strict=True)
    else:
        return [] if then == now else [f"{path}: {then!r:.200} is now {now!r:.200}"]
    return [each for key, old, new in pairs for each in changes(old, new, f"{path}/{key}")]


def broken(section, name, facts):
    """The release's facts that no longer hold. Facts may be added."""
    return sorted(set(CONTRACT[section][name]) - set(facts))
