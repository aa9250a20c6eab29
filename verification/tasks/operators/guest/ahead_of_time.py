"""Calls a candidate once with launches that only compile, for a GPU that need not be here.

It writes each Triton kernel's stages, each extension's request, and a report, into its folder.
"""

import io
import json
import os
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

import torch

from verification.cuda.device_code.targets import TARGETS
from verification.tasks.operators.guest import extensions, models
from verification.tasks.operators.guest.channel import Data, describe
from verification.tasks.operators.guest.fake_cuda import StandInDriver, pretend_to_have
from verification.tasks.operators.guest.tensors import unobserved
from verification.tasks.operators.problem import PROBLEM_FILE

FOLDER = Path("compiled")

_STAGES = {"ttir": ".ttir", "ttgir": ".ttgir", "ptx": ".ptx", "amdgcn": ".s"}
_MOST_CONFIGS, _MOST_KERNELS = 4, 32


def start(entry: str, arch: str) -> int:
    """Compile in a child, as a process that interprets cannot. Returns the child's id."""
    if child := os.fork():
        return child
    try:
        sys.stdout = sys.stderr = io.StringIO()  # The candidate's own process prints all this too.
        main(entry, arch, uses_triton=True)
    finally:
        os._exit(0)


def main(entry: str, arch: str, uses_triton: bool) -> None:
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    FOLDER.mkdir()
    report: Data = {"kernels": [], "extensions": [], "error": None, "refused": None}

    def note_extension(request: Data) -> object:
        report["extensions"].append(request["build"])
        return extensions.load_built({})

    pretend_to_have(TARGETS[arch])
    extensions.replace_load_inline(note_extension)
    try:
        if uses_triton:
            _Compiler(report).install(arch)
        has_problem = Path(PROBLEM_FILE).exists()
        problem = models.load(PROBLEM_FILE, "problem") if has_problem else None
        module = models.load(entry, "candidate", problem)
        problem = problem or module
        models.construct(module.ModelNew, problem, 0)(*problem.get_inputs())
    except BaseException as error:  # No kernel has run, so code that reads their results may fail.
        report["error"] = describe(error)
    (FOLDER / "report.json").write_text(json.dumps(report), "utf-8")


class _Compiler:
    def __init__(self, report: Data) -> None:
        self._report, self._seen = report, set[str]()

    def install(self, arch: str) -> None:
        import triton
        from triton.runtime.autotuner import Autotuner
        from triton.runtime.jit import JITFunction

        triton.runtime.driver.set_active(StandInDriver(TARGETS[arch]))
        triton.knobs.nvidia.dump_ptxas_log = True
        triton.knobs.runtime.interpret = False  # Whatever the candidate asks for.
        skip_hashing_triton()
        launch, tune = JITFunction.run, Autotuner.run
        JITFunction.run = lambda *args, **kwargs: self._compile(launch, *args, **kwargs)
        Autotuner.run = lambda *args, **kwargs: self._compile_configs(tune, *args, **kwargs)

    def _compile_configs(self, tune: Any, tuner: Any, /, *args: Any, **kwargs: Any) -> None:
        from triton.compiler.errors import CompileTimeAssertionFailure

        tuner.nargs, every = dict(zip(tuner.arg_names, args, strict=False)), tuner.configs
        for config in (tuner.prune_configs(kwargs) if every[1:] else every)[:_MOST_CONFIGS]:
            tuner.configs, refused = [config], self._report["refused"]
            with suppress(*[CompileTimeAssertionFailure] * bool(every[1:])):
                tune(tuner, *args, **kwargs)
            self._report["refused"] = refused
        tuner.configs = every

    def _compile(self, launch: Any, function: Any, /, *args: Any, **kwargs: Any) -> None:
        from triton.compiler.errors import CompilationError

        if len(self._seen) >= _MOST_KERNELS:
            return
        try:
            with unobserved(), redirect_stdout(io.StringIO()) as log:
                kernel = launch(function, *args, **kwargs | {"warmup": True})
        except CompilationError as error:
            self._report["refused"] = refusal_of(function, error)
            raise
        if kernel.hash not in self._seen:
            self._seen.add(kernel.hash)
            _keep(kernel, log.getvalue(), self._report)


def report_what_is_compiled() -> None:
    """On a GPU, the candidate's own launches compile all that there is to report."""
    import triton
    from triton.compiler.errors import CompilationError
    from triton.runtime.jit import JITFunction

    def compile_kernel(function: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:
            with redirect_stdout(io.StringIO()) as log:
                kernel = plain(function, *args, **kwargs)
        except CompilationError as error:
            error.refusal = refusal_of(function, error)  # An autotuner may yet catch it.
            raise
        if hasattr(kernel, "asm") and len(report["kernels"]) < _MOST_KERNELS:
            _keep(kernel, log.getvalue(), report)
            (FOLDER / "report.json").write_text(json.dumps(report), "utf-8")
        return kernel

    FOLDER.mkdir()
    report: Data = {"kernels": []}
    triton.knobs.nvidia.dump_ptxas_log = True
    skip_hashing_triton()
    plain, JITFunction._do_compile = JITFunction._do_compile, compile_kernel


def _keep(kernel: Any, log: str, report: Data) -> None:
    stem = f"{len(report['kernels']) + 1}_{kernel.name}"[:80]
    for stage in _STAGES.keys() & kernel.asm.keys():
        (FOLDER / f"{stem}{_STAGES[stage]}").write_text(kernel.asm[stage], "utf-8")
    report["kernels"].append({"stem": stem, "shared_bytes": kernel.metadata.shared, "log": log})


def skip_hashing_triton() -> None:
    """It would hash its whole library to name a cache, and this one lasts for one run."""
    import triton

    triton.runtime.cache.triton_key = lambda: triton.__version__


def refusal_of(function: Any, error: Any) -> Data:
    """The line in the kernel itself, and the cause from as deep as it lies."""
    rows = function.raw_src
    first = function.starting_line_number + next(
        place for place, row in enumerate(rows) if row.lstrip().startswith("def ")
    )
    cause = error
    while cause.__cause__:
        cause = cause.__cause__
    return {
        "text": f"Triton: {getattr(cause, 'error_message', None) or cause}",
        "file": function.fn.__code__.co_filename.removeprefix(os.environ["HOME"] + "/"),
        "line": first + getattr(error.node, "lineno", 1) - 1,
    }
