"""The script that runs a candidate's builder, inside the sandbox.

It reports on its own channel, a line each: how far the candidate came, then the program or an
error. The candidate can write there too, so the reader trusts nothing but the first line.
"""

import builtins
import gc
import importlib.util
import json
import operator
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from types import CodeType, ModuleType, TracebackType
from typing import Any

_HERE, _, _ = __file__.rpartition("/")
_PREDEFINED = ("HASH_STAGES", "VLEN", "SLOT_LIMITS", "SCRATCH_SIZE", "N_CORES", "DebugInfo")


class NotABuilderError(Exception):
    """The code ran, but does not offer what a tester needs."""


def main(orders_text: str) -> None:
    orders = json.loads(orders_text)
    channel = os.fdopen(int(os.environ.pop("KERNELFORGE_RESULT_FD")), "w")

    def report(key: str, text: str = "") -> None:
        print(key, text, file=channel, flush=True)

    sys.path += orders["libraries"]
    _load("verification", f"{_HERE}/../../__init__.py")
    problem = importlib.import_module("verification.tasks.vliw.problem")
    # Under both of its names, so that a file which runs outside the sandbox runs in it too.
    front_door = sys.modules["kernelforge"] = ModuleType("kernelforge")
    vars(front_door)["problem"] = sys.modules["kernelforge.problem"] = problem
    sys.modules["problem"] = problem
    del vars(problem)["__all__"]  # Some count on `import *` to bring `random` along.
    if sys.platform == "linux":
        importlib.import_module("verification.tasks.vliw.guest_semaphores").install()
    starter = _load("perf_takehome", f"{_HERE}/starters/perf_takehome.py")
    if "perf_takehome.py" in orders["files"]:
        del sys.modules["perf_takehome"]
    sys.path.insert(0, os.getcwd())  # noqa: PTH109
    sys.argv = [orders["entry"]]
    # Builders make millions of small tuples that all stay alive; looking for cycles only costs.
    gc.set_threshold(1_000_000)

    report("ready")
    try:
        report("program", _build(orders["entry"], orders["arguments"], starter, report))
    except BaseException as error:
        report("error", json.dumps(_describe(error, orders["files"])))
    try:
        sys.stdout.flush()
    finally:
        os._exit(0)  # Threads and exit handlers that the candidate left must not keep us.


def _build(
    entry: str, arguments: list[int], starter: ModuleType, report: Callable[[str], None]
) -> str:
    path = os.path.abspath(entry)  # noqa: PTH100
    with open(path, encoding="utf-8") as file:  # noqa: PTH123
        code = compile(file.read(), path, "exec", dont_inherit=True)
    report("parses")
    if _mentions_builder(code):
        report("defines_builder")

    name = entry.rpartition("/")[2].removesuffix(".py")
    taken = name in sys.stdlib_module_names or name == "problem"
    module = ModuleType("candidate" if taken or name == "__main__" else name)
    module.__file__ = path
    sys.modules[module.__name__] = module
    # As built-ins, the predefined names never pass for the candidate's own.
    vars(builtins).update({each: getattr(sys.modules["problem"], each) for each in _PREDEFINED})
    vars(builtins)["KernelBuilder"] = starter.KernelBuilder
    exec(code, vars(module))

    builder_class = _builder_in(module)
    report("defines_builder")
    builder = builder_class()
    builder.build_kernel(*arguments)
    return _serialize(getattr(builder, "instrs", None))


def _builder_in(module: ModuleType) -> Any:
    """A file with a `KernelBuilder` of its own is judged by it, as the challenge's tester would."""
    plain, optimized = (
        vars(module).get(name) for name in ("KernelBuilder", "OptimizedKernelBuilder")
    )
    if getattr(plain, "build_kernel", None) and plain.__module__ == module.__name__:
        return plain
    if not (optimized or plain):
        raise NotABuilderError("it defines neither KernelBuilder nor OptimizedKernelBuilder")
    return optimized or plain


def _mentions_builder(code: CodeType) -> bool:
    names = {each.co_name for each in code.co_consts if isinstance(each, CodeType)}
    return bool(names & {"KernelBuilder", "OptimizedKernelBuilder"})


def _serialize(program: Any) -> str:
    if not isinstance(program, list | tuple | deque):
        raise NotABuilderError("after build_kernel, `instrs` must be a list of bundles")
    # Debug slots are never looked at, and their keys need not be JSON.
    bundles = [
        {**bundle, "debug": ()} if isinstance(bundle, dict) and "debug" in bundle else bundle
        for bundle in program
    ]
    return json.dumps(bundles, separators=(",", ":"), default=_as_data, check_circular=False)


def _as_data(value: Any) -> Any:
    if hasattr(value, "__index__"):
        return operator.index(value)
    if isinstance(value, Mapping):
        return {key: () if key == "debug" else each for key, each in value.items()}
    if isinstance(value, Iterable):
        return list(value)
    return repr(value)  # The machine faults on it if it is reached, and names the bundle.


def _describe(error: BaseException, files: list[str]) -> dict[str, Any]:
    folder = os.environ["HOME"] + "/"
    places = []
    trace: TracebackType | None = error.__traceback__
    while trace:
        places.append((trace.tb_frame.f_code.co_filename, trace.tb_lineno))
        trace = trace.tb_next

    text = f"{type(error).__name__}: {error}".removesuffix(": ")
    if isinstance(error, SyntaxError):
        places.append((error.filename or "", error.lineno or 1))
        text = f"{type(error).__name__}: {error.msg}"
    elif isinstance(error, SystemExit):
        text = (
            f"it called sys.exit({'' if error.code is None else repr(error.code)}) while building"
        )
    elif isinstance(error, MemoryError):
        text = "MemoryError: it asked for more memory than the sandbox allows"
    elif isinstance(error, NotABuilderError):
        text = str(error)
    elif isinstance(error, PermissionError):
        text += " (the sandbox allows no network, no outside files and no change of a file's mode)"
    elif isinstance(error, ModuleNotFoundError | FileNotFoundError):
        text += " (only the modules that it imports from its own folder come with a candidate)"

    own = [(name, line) for path, line in places if (name := path.removeprefix(folder)) in files]
    file, line = own[-1] if own else (None, None)
    return {"text": text.replace(folder, ""), "file": file, "line": line}


def _load(name: str, path: str) -> ModuleType:
    """Import by path: the folder above the package is not readable from in here."""
    spec = importlib.util.spec_from_file_location(name, os.path.normpath(path))
    assert spec
    assert spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


if __name__ == "__main__":
    main(sys.argv[1])
