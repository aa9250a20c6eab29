"""A process that imports libraries once, and forks for each Python program that it is sent.

Usage: fork_server.py LISTENING_DESCRIPTOR MODULE...  It ends when its standard input closes.
"""

import atexit
import ctypes
import fcntl
import gc
import importlib
import os
import re
import runpy
import selectors
import shlex
import signal
import socket
import sys
import tempfile
import threading
import traceback
import warnings
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

MOST_DESCRIPTORS = 16
LIBC, PIDFD_OPEN = ctypes.CDLL(None), 434  # conda's Python has no `os.pidfd_open`.


def serve(listener, modules):
    """Each caller is sent its process's id, and later its exit code."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    listener.set_inheritable(False)
    selector = selectors.DefaultSelector()
    for source in (sys.stdin, listener):
        selector.register(source, selectors.EVENT_READ)
    while (ready := selector.select()[0][0]).fileobj is not sys.stdin:
        if ready.fileobj is listener:
            load(modules)
            modules = ()
            with suppress(OSError, EOFError):  # The caller may have been killed.
                pid, caller = fork_for(listener.accept()[0])
                process = LIBC.syscall(PIDFD_OPEN, pid, 0)
                selector.register(process, selectors.EVENT_READ, (pid, caller))
        else:
            pid, caller = ready.data
            os.close(selector.unregister(ready.fd).fd)
            with caller, suppress(OSError):
                caller.send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def load(modules):
    gc.disable()
    for name in modules:
        importlib.import_module(name)
    gc.freeze()
    gc.enable()


def fork_for(stream):
    _, descriptors, *_ = socket.recv_fds(stream, 1, MOST_DESCRIPTORS)
    caller = Connection(stream.detach())
    try:
        request = caller.recv()
        if not (pid := os.fork()):
            run(descriptors, caller, **request)
    finally:
        for each in descriptors:
            os.close(each)
    return pid, caller


def run(descriptors, caller, *, numbers, arguments, environment, folder, session, group):
    """Makes this process what `Popen` would have started."""
    try:
        if session:
            os.setsid()
        elif group is not None:
            os.setpgid(0, group)
        caller.send(os.getpid())  # Only now can its group be signalled.
        moved = [fcntl.fcntl(each, fcntl.F_DUPFD_CLOEXEC, max(numbers) + 1) for each in descriptors]
        for each in descriptors:
            os.close(each)
        for source, number in zip(moved, numbers, strict=True):
            os.dup2(source, number)
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        if "-S" in arguments[:3]:  # The sandbox's launcher, which confines its command.
            os.execv = execute_confined
        execute(arguments)
    finally:
        os._exit(127)


def without_shell(command):
    """The log and the program of a build step, which a shell starts."""
    step = re.fullmatch(r"exec >(\S+) 2>&1; exec (.*)", command[-1], re.DOTALL)
    return (step[1], shlex.split(step[2])) if step else (None, command)


def execute_confined(path, command, execv=os.execv):
    log, (program, *arguments) = without_shell(command)
    if program != sys.executable:
        execv(path, command)
    if log:
        os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT), 1)
        os.dup2(1, 2)
    execute(arguments)


def execute(arguments):
    """Stands for `execv` of Python with these arguments."""
    for number in range(3, 256):
        with suppress(OSError):
            if not os.get_inheritable(number):
                os.close(number)
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    streams = [open(n, "w", 1, errors="backslashreplace", closefd=False) for n in (1, 2)]  # noqa: SIM115
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__ = streams
    sys.dont_write_bytecode |= "-B" in arguments
    tempfile.tempdir = None
    if random := sys.modules.get("numpy.random"):
        random.seed()
    if hub := sys.modules.get("huggingface_hub.constants"):
        hub.HF_HUB_OFFLINE = "HF_HUB_OFFLINE" in os.environ
    while arguments[0] in ("-B", "-I", "-P", "-S"):
        arguments = arguments[1:]

    code = 1
    try:
        if arguments[0] == "-m":
            sys.argv = arguments[1:]
            warnings.filterwarnings("ignore", ".* found in sys.modules")
            runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
        elif arguments[0] == "-c":
            sys.argv, sys.path[0] = ["-c", *arguments[2:]], ""
            exec(arguments[1], {"__name__": "__main__"})
        else:
            sys.argv, sys.path[0] = arguments, str(Path(arguments[0]).resolve().parent)
            runpy.run_path(sys.argv[0], run_name="__main__")
        code = 0
    except SystemExit as ending:
        if isinstance(ending.code, int | None):
            code = ending.code or 0
        else:
            print(ending.code, file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    finally:
        with suppress(BaseException):
            threading._shutdown()
            atexit._run_exitfuncs()
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(code)


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2:])
