"""What a language model is told about an operator, and about its own kernels."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from backend.tasks.format_examples import OPERATOR_CPP, OPERATOR_TRITON
from backend.tasks.kit import Coach
from backend.tasks.languages import PYTHON_DEFINITION, Language, trim_python
from verification.core.candidate import Candidate
from verification.core.verdict import Status, Verdict
from verification.tasks.operators.options import REPORTED
from verification.tasks.operators.task import (
    FAULT_REWARD,
    SOURCE_ARTIFACT,
    TOP_REWARD,
    OperatorTask,
)

_MUCH_SHARED_BYTES, _LOW_OCCUPANCY, _FURTHER_ERRORS = 48 * 1024, 0.25, 3
_MATRIX_PRODUCT = re.compile(r"\w @ \w|matmul|\bb?mm\(|Linear|einsum|Conv")

_PROMPT = """\
Make this PyTorch model faster, with kernels of your own.

```python
{problem}
```

## The file
One Python file that defines `ModelNew`, with the constructor, the weights' names and the outputs \
of `Model`. {language}

## Rules
- PyTorch may do a part of the work, but the output must depend on what your kernels write.
- Every output's shape, dtype and values are checked on fresh inputs of varied sign and magnitude, \
in the timed calls too. Weights that start as constants are varied after your constructor has run.
- The newest Triton has no block pointers.
- Memory from `torch.empty` holds NaN. All work must be done when `forward` returns.

## What counts
{measure}
"""
_ON_GPU = "Use Triton, or {code} through `load_inline`. For float32, TF32 is too coarse."
_ON_CPU = "Use C++ for the CPU through `load_inline`. OpenMP and -march=native are allowed."
_TIME = "The time of `forward` on the {device}, against eager PyTorch and torch.compile."
_UNTIMED = "That it is correct, and fits {arch} without spills. There is no GPU here to time it."


@dataclass(frozen=True)
class OperatorCoach(Coach):
    task: OperatorTask
    language = Language(
        "python", re.compile(r"^class ModelNew\b", re.MULTILINE), trim_python, PYTHON_DEFINITION
    )
    lowest_reward, highest_reward = FAULT_REWARD, TOP_REWARD
    target_speedup = 1.05
    reported = REPORTED

    @property
    def prompt(self) -> str:
        task, language = self.task, _ON_CPU
        if task.gpu:
            language = _ON_GPU.format(code="HIP" if task.gpu.amd_target else "CUDA")
        elif self._wants_triton:
            language = "Use Triton. For float32, TF32 is too coarse."
        measure = _UNTIMED if self._wants_triton and not task.gpu else _TIME
        return _PROMPT.format(
            problem=task.problem.source.strip(),
            language=language,
            measure=measure.format(device=task.device, arch=task.options.arch),
        )

    @property
    def example(self) -> Candidate:
        return self._starter or Candidate.of(SOURCE_ARTIFACT, self.format_examples[0])

    @property
    def example_title(self) -> str:
        return "A correct start" if self._starter else "The format, in code that solves nothing"

    @property
    def format_examples(self) -> tuple[str, ...]:
        return OPERATOR_TRITON if self._wants_triton else OPERATOR_CPP

    def speedup(self, verdict: Verdict) -> float | None:
        return verdict.metrics.get("speedup") if verdict.correct else None

    def profile(self, verdict: Verdict) -> str:
        largest = verdict.metrics["max_diff"] or 0
        return f"{verdict.stages[-1].detail}. The largest difference is {largest:.3g}."

    def hints(self, verdict: Verdict) -> Iterator[str]:
        kernels = verdict.metrics.get("kernels", ())
        for kernel in kernels:
            name, shared, limit = (
                kernel[x] for x in ("name", "shared_bytes", "shared_limit_bytes")
            )
            if shared > limit:
                yield f"{name} will not launch: {shared:,} bytes of shared memory, of {limit:,}."
            elif shared > _MUCH_SHARED_BYTES:
                yield f"{name} takes {shared:,} bytes of shared memory. Try smaller tiles."
            if spilled := kernel["spill_bytes"]:
                yield f"{name} spills {spilled:,} bytes. Use smaller tiles, or more warps."
            elif 0 < kernel["occupancy"] < _LOW_OCCUPANCY:
                yield f"{name} has {kernel['registers']} registers, and low occupancy."
        has_products = _MATRIX_PRODUCT.search(self.task.problem.written)
        if kernels and has_products and not any(each["matrix_instructions"] for each in kernels):
            yield "No kernel has a matrix instruction. They need tl.dot on 16 bits, or tf32x3."
        yield from verdict.metrics.get("warnings", ())

    def evidence(self, candidate: Candidate, verdict: Verdict) -> Iterator[str]:
        if verdict.status is Status.BUILD_ERROR:
            yield from re.findall(r"error[^:\n]*: .{,200}", verdict.output)[1 : 1 + _FURTHER_ERRORS]

    @property
    def _wants_triton(self) -> bool:
        return bool(self.task.gpu) or self.task.options.arch != "auto"

    @property
    def _starter(self) -> Candidate | None:
        return self.task.starters().get("Triton" if self._wants_triton else "C++ for the CPU")
