"""`up` and `worker`: the commands that keep running."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from typing import Annotated

import typer

from backend.runtime.dask.connection import VARIABLE, address_for
from backend.service.access import READ_ONLY, listen, url_of
from kernelforge.cli.output import ExitCode

_POLL_SECONDS = 0.1
_GRACE_SECONDS = 10
_EVERY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}

ClusterFlag = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help=f"Evaluate on this Dask scheduler. Default: {VARIABLE}."),
]


def up(
    host: Annotated[
        str,
        typer.Option(
            help="The address to listen on. Without a password, only loopback visitors can act."
        ),
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 8501,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Do not open a browser.")
    ] = False,
    no_worker: Annotated[
        bool, typer.Option("--no-worker", help="Leave the jobs to workers on other hosts.")
    ] = False,
    read_only: Annotated[
        bool, typer.Option("--read-only", help="Let nobody start or stop anything from a page.")
    ] = False,
    cluster: ClusterFlag = None,
) -> None:
    """Start the dashboard and one worker. Ctrl-C ends both."""
    from backend.runtime.processes import start_module
    from storage.store import Store

    listen(host, port).close()
    _use_cluster(cluster)
    if read_only:
        os.environ[READ_ONLY] = "1"
    database = Store.from_environment().database  # Fail here, and not in both children.
    database.close()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    children: list[subprocess.Popen[bytes]] = []
    try:
        if not (no_worker or database.read_only_file):
            children.append(start_module("backend.runtime.worker"))
        children.append(dashboard := start_module("dashboard.server", host, str(port)))
        local_host = _EVERY_ADDRESS.get(host, host)
        while dashboard.poll() is None and not _is_listening(local_host, port):
            time.sleep(_POLL_SECONDS)
        if dashboard.poll() is None:
            _announce(local_host, port, open_browser=not no_browser)
        # If only the worker dies, the dashboard stays up and offers to start another.
        while dashboard.poll() is None:
            children[0].poll()
            time.sleep(_POLL_SECONDS)
        raise typer.Exit(ExitCode.NOT_EVALUATED if dashboard.returncode else ExitCode.SUCCESS)
    except KeyboardInterrupt:
        return
    finally:
        _end(children)


def worker(cluster: ClusterFlag = None) -> None:
    """Run queued jobs until Ctrl-C."""
    from backend.runtime.worker import main

    _use_cluster(cluster)
    main()


def _use_cluster(given: str | None) -> None:
    """For this process and its children."""
    os.environ[VARIABLE] = address_for({"cluster": given}) or ""


def _is_listening(host: str, port: int) -> bool:
    with suppress(OSError), socket.create_connection((host, port), timeout=1):
        return True
    return False


def _announce(host: str, port: int, *, open_browser: bool) -> None:
    import threading
    import webbrowser

    url = url_of(host, port)
    print(f"KernelForge is at {url} (Ctrl-C ends it)", file=sys.stderr)
    # With no screen, Linux would start a text browser in this very terminal.
    has_screen = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & set(
        os.environ
    )
    if open_browser and has_screen:
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()


def _end(children: list[subprocess.Popen[bytes]]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    for child in children:
        if child.stdin:
            child.stdin.close()
    for child in children:
        try:
            child.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            child.kill()
