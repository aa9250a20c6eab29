"""What a language model is told about an operator, and about its own kernels."""

import re
from collections.abc import Iterator
from functools import partial

from backend.tasks.kit import Prompter
from backend.tasks.languages import PYTHON_DEFINITION, Language, trim_python
from verification.core.candidate import Candidate
from verification.core.verdict import Status, Verdict
from verification.estimate.gpus import GPUS
from verification.estimate.words import feedback_on
from verification.tasks.operators.options import CPU
from verification.tasks.operators.task import SOURCE_ARTIFACT, OperatorTask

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
_ON_GPU = "Use Triton, or {code} through `load_inline`."
_ON_CPU = "Use C++ for the CPU through `load_inline`. OpenMP and -march=native are allowed."
_TIME = "The time of `forward` on the {device}, against eager PyTorch and torch.compile."
_UNTIMED = "That it is correct, and fits {arch} without spills. There is no GPU here to time it."
_SMALLER = " It is checked at smaller sizes too, so take every size from the tensors."
_UNTIMED += _SMALLER
_ESTIMATED = "An estimate of the time of `forward` on the {gpu}, with PyTorch's part." + _SMALLER


_MODEL = """
class ModelNew(torch.nn.Module):
    def forward(self, x):
        out = torch.empty_like(x)
        {call}
        return out
"""
_TRITON = """\
import torch
import triton
import triton.language as tl

@triton.jit
def kernel(x, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + i, i < n)
    tl.store(out + i, {result}, i < n)
""" + _MODEL.format(call="kernel[(triton.cdiv(x.numel(), 1024),)](x, out, x.numel(), 1024)")
_CPP = '''\
import torch
from torch.utils.cpp_extension import load_inline

SOURCE = """
#include <pybind11/pybind11.h>
void kernel(size_t x, size_t out, long n) {{
    for (long i = 0; i < n; i++) {{
        float value = ((float*)x)[i];
        ((float*)out)[i] = {result};
    }}
}}
"""
extension = load_inline("example", SOURCE, functions="kernel", extra_cflags=["-O3"],
                        no_implicit_headers=True, with_pytorch_error_handling=False)
''' + _MODEL.format(call="extension.kernel(x.data_ptr(), out.data_ptr(), x.numel())")
_CUDA = '''\
import torch
from torch.utils.cpp_extension import load_inline

SOURCE = """
__global__ void kernel(const float* x, float* out, long n) {{
    long i = blockIdx.x * (long)blockDim.x + threadIdx.x;
    if (i >= n) return;
    float value = x[i];
    out[i] = {result};
}}

void launch(torch::Tensor x, torch::Tensor out) {{
    long n = x.numel();
    kernel<<<(n + 255) / 256, 256>>>(x.data_ptr<float>(), out.data_ptr<float>(), n);
}}
"""
extension = load_inline("example", "void launch(torch::Tensor x, torch::Tensor out);", SOURCE,
                        functions="launch")
''' + _MODEL.format(call="extension.launch(x.contiguous(), out)")
_TRITON_EXAMPLES, _CUDA_EXAMPLES, _CPP_EXAMPLES = (
    tuple(form.format(result=result) for result in ("value + 7", "3 * value", "value * value - 1"))
    for form in (_TRITON, _CUDA, _CPP)
)
_BY_LANGUAGE = {
    "triton": ("Use Triton.", _TRITON_EXAMPLES, "Triton"),
    "cuda": ("Use CUDA through `load_inline`.", _CUDA_EXAMPLES, "CUDA"),
    "cpp": (_ON_CPU, _CPP_EXAMPLES, "C++ for the CPU"),
}
_LANGUAGE = Language(
    "python", re.compile(r"^class ModelNew\b", re.MULTILINE), trim_python, PYTHON_DEFINITION
)


def prompter_for(task: OperatorTask) -> Prompter:
    options, wanted = task.options, task.language
    language, formats, starter_title = _BY_LANGUAGE[wanted]
    if task.gpu and options.language == "auto":
        language = _ON_GPU.format(code="HIP" if task.gpu.amd_target else "CUDA")
    language += " For float32, TF32 is too coarse." * (wanted != "cpp" and not options.allow_tf32)
    measure = _UNTIMED if wanted != "cpp" and not task.gpu else _TIME
    if task.ranks_by_estimate:
        measure = _ESTIMATED.format(gpu=GPUS[options.estimate_for].name)
    arch = "sm_90" if options.arch == "auto" else options.arch
    statement = _PROMPT.format(
        problem=task.problem.source.strip(),
        language=language,
        measure=measure.format(device=CPU if wanted == "cpp" else task.device, arch=arch),
    )
    starter = task.starters().get(starter_title)
    example = starter or Candidate.of(SOURCE_ARTIFACT, formats[0])
    title = "A correct start" if starter else "The format, in code that solves nothing"
    return Prompter(statement, _LANGUAGE, example, formats, partial(_explain, task), title)


def _explain(task: OperatorTask, _: Candidate, verdict: Verdict) -> Iterator[str]:
    if verdict.correct:
        largest = verdict.metrics["max_diff"] or 0
        yield f"{verdict.stages[-1].detail}. The largest difference is {largest:.3g}."
        yield from _hints(task, verdict)
    elif verdict.status is Status.BUILD_ERROR:
        yield from re.findall(r"error[^:\n]*: .{,200}", verdict.output)[1 : 1 + _FURTHER_ERRORS]


def _hints(task: OperatorTask, verdict: Verdict) -> Iterator[str]:
    kernels, estimated = verdict.metrics.get("kernels", ()), feedback_on(verdict.metrics)
    yield from estimated
    for kernel in () if estimated else kernels:
        name, shared, limit = (kernel[x] for x in ("name", "shared_bytes", "shared_limit_bytes"))
        if shared > limit:
            yield f"{name} will not launch: {shared:,} bytes of shared memory, of {limit:,}."
        elif shared > _MUCH_SHARED_BYTES:
            yield f"{name} takes {shared:,} bytes of shared memory. Try smaller tiles."
        if spilled := kernel["spill_bytes"]:
            yield f"{name} spills {spilled:,} bytes. Use smaller tiles, or more warps."
        elif 0 < kernel["occupancy"] < _LOW_OCCUPANCY:
            yield f"{name} has {kernel['registers']} registers, and low occupancy."
    has_products = _MATRIX_PRODUCT.search(task.problem.written)
    if kernels and has_products and not any(each["matrix_instructions"] for each in kernels):
        yield "No kernel has a matrix instruction. They need tl.dot on 16 bits, or tf32x3."
    yield from verdict.metrics.get("warnings", ())
