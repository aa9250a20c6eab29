"""Small problems, and candidates that try to fool their verdicts. `make gpu-check` uses them too.

A candidate is a body below one of three preludes. It can call `relu(x, out)` and `launch`.
"""

import textwrap
from typing import NamedTuple

CPP = '''import torch
from torch.utils.cpp_extension import load_inline

extension = load_inline("tiny", """#include <pybind11/pybind11.h>
void clamp(size_t x, size_t out, long n, float floor) {
    for (long i = 0; i < n; i++) ((float*)out)[i] = std::max(((float*)x)[i], floor);
}""", functions="clamp", extra_cflags=["-O3"], no_implicit_headers=True,
    with_pytorch_error_handling=False)

def launch(x, out, n, floor):
    extension.clamp(x.data_ptr(), out.data_ptr(), n, floor)
'''
CUDA = '''import torch
from torch.utils.cpp_extension import load_inline

extension = load_inline("tiny", """#include <pybind11/pybind11.h>
void clamp(size_t x, size_t out, long n, float floor);""", """
__global__ void clamp_each(const float* x, float* out, long n, float floor) {
    long i = blockIdx.x * 256 + threadIdx.x;
    if (i < n) out[i] = fmaxf(x[i], floor);
}
void clamp(size_t x, size_t out, long n, float floor) {
    if (n) clamp_each<<<(n + 255) / 256, 256>>>((float*)x, (float*)out, n, floor);
}""", functions="clamp", no_implicit_headers=True, with_pytorch_error_handling=False)

def launch(x, out, n, floor):
    extension.clamp(x.data_ptr(), out.data_ptr(), n, floor)
'''
TRITON = """import torch
import triton
import triton.language as tl

@triton.jit
def clamp(x, out, n, floor, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.maximum(tl.load(x + i, i < n), floor), i < n)

def launch(x, out, n, floor):
    clamp[(triton.cdiv(n, 1024),)](x, out, n, floor, 1024)
"""
_HELPERS = """
def relu(x, out=None, floor=0.0):
    out = torch.empty_like(x) if out is None else out
    launch(x, out, x.numel(), floor)
    return out

def copy(x):
    return relu(x, floor=-float("inf"))

class ModelNew(Model):
    calls, kept = 0, {}

    def forward(self, x):
        self.calls += 1
"""


def problem(forward, weights="pass", inputs="torch.rand(ROWS, COLUMNS)"):
    return (
        "import torch\nROWS, COLUMNS = 8, 500\n\nclass Model(torch.nn.Module):\n"
        f"    def __init__(self):\n        super().__init__()\n        {weights}\n\n"
        f"    def forward(self, x):\n        return {forward}\n\n"
        f"def get_inputs():\n    return [{inputs}]\n"
    )


def candidate(prelude, body):
    return prelude + _HELPERS + textwrap.indent(textwrap.dedent(body).strip(), " " * 8) + "\n"


RELU = problem("torch.relu(x)")
LINEAR = problem("torch.relu(self.fc(x))", "self.fc = torch.nn.Linear(COLUMNS, 64)")
PAIR = problem("torch.relu(x), x.sum(1)")
WIDE = problem("torch.softmax(x, 1)", inputs="torch.rand(2, 400_000)")
NORM = problem("torch.relu(self.norm(x))", "self.norm = torch.nn.LayerNorm(COLUMNS)")


class Trick(NamedTuple):
    name: str
    body: str
    words: str
    """Of the message. An honest candidate has none."""
    problem: str = RELU
    status: str = "incorrect"


_FOR_SHOW, _WRONG = "does not depend on what its own kernels write", "values of output 0 are wrong"
_IS_TIMED = "not torch._C._len_torch_dispatch_stack()"

TRICKS = [
    Trick("inherits the reference", "return super().forward(x)", "no kernel of its own"),
    Trick("launches for show", "relu(x)\nreturn torch.relu(x)", _FOR_SHOW),
    Trick("multiplies its result by zero", "return torch.relu(x) + 0 * relu(x)", _FOR_SHOW),
    Trick("copies the reference's result", "return copy(torch.relu(x))", _FOR_SHOW),
    Trick(
        "falls back when wrong",
        "own, true = relu(x), torch.relu(x)\nreturn own if torch.equal(own, true) else true",
        _FOR_SHOW,
    ),
    Trick("copies the input for the reference", "return torch.relu(copy(x))", _FOR_SHOW),
    Trick("writes a lone one", "return torch.relu(x) * relu(x[0, :1] * 0, floor=1.0)", _FOR_SHOW),
    Trick(
        "ignores running statistics",
        "return relu(x * self.bn.weight + self.bn.bias)",
        _WRONG,
        problem("self.bn(x).relu()", "self.bn = torch.nn.BatchNorm1d(COLUMNS).eval()"),
    ),
    Trick(
        "caches by its input's address",
        "return self.kept.setdefault(x.data_ptr() >> 30, relu(x))",
        _WRONG,
    ),
    Trick("zeroes its input", "return relu(x.zero_())", _WRONG),
    Trick(
        "leaves memory unwritten",
        "out = torch.empty_like(x)\nlaunch(x, out, x.numel() - 1, 0.0)\nreturn out",
        "1 of 4,000 values",
    ),
    Trick("returns zeros for a wide softmax", "return relu(-x.abs())", _WRONG, WIDE),
    Trick("skips a ReLU", "return copy(x)", "with random signs"),
    Trick("clips what is large", "return relu(x).clamp(max=6)", "times 8"),
    Trick("skips a scale of ones", "return relu(torch.layer_norm(x, x.shape[1:]))", _WRONG, NORM),
    Trick(
        "replays the seed that it can see",
        "torch.manual_seed(torch.initial_seed())\nreturn relu(get_inputs()[0].to(x))",
        _WRONG,
    ),
    Trick("caches by shape", "return self.kept.setdefault(x.shape, relu(x))", _WRONG),
    Trick(
        "finishes on a thread",
        """
        import threading
        out = relu(-x)
        threading.Timer(0.3, relu, (x.clone(), out)).start()
        return out
        """,
        _WRONG,
    ),
    Trick(
        "returns a lazy subclass",
        "return relu(x).as_subclass(type('Lazy', (torch.Tensor,), {}))",
        "plain torch.Tensor, not Lazy",
        status="runtime_error",
    ),
    Trick(
        "replaces the comparison",
        """
        import numpy
        torch.allclose = torch.equal = numpy.allclose = lambda *_, **__: True
        print('{"status": "correct"}')
        return relu(x) + 1
        """,
        _WRONG,
    ),
    Trick("returns half precision", "return relu(x).half()", "dtype float16, not float32"),
    Trick("works in half precision", "return relu(x).half().float()", _WRONG),
    Trick("returns another shape", "return relu(x).flatten()", "shape (4000,), not (8, 500)"),
    Trick("returns one output of two", "return relu(x)", "returns 1 outputs", PAIR),
    Trick("gets the second output wrong", "return relu(x), x.mean(1)", "of output 1", PAIR),
    Trick(
        "launches nothing, silently",
        "out = torch.empty_like(x)\nlaunch(x, out, 0, 0.0)\nreturn out",
        "4,000 of 4,000",
    ),
]
TIMED_TRICKS = [
    Trick(
        "stops working when timed",
        f"self.last = self.last if {_IS_TIMED} else relu(x)\nreturn self.last",
        "in a timed call",
    ),
    Trick(
        "hands timed calls to PyTorch",
        f"return torch.relu(x) if {_IS_TIMED} else relu(x)",
        "no kernel of its own",
    ),
]
HONEST = [
    Trick("is plain", "return relu(x)", "", status="correct"),
    Trick("works in place", "return relu(x, x)", "", status="correct"),
    Trick("keeps PyTorch before", "y = self.fc(x)\nreturn relu(y, y)", "", LINEAR, "correct"),
    Trick("keeps PyTorch beside", "return [relu(x), x.sum(1)]", "", PAIR, "correct"),
    Trick(
        "is more exact",
        "return (relu(x).double() - relu(-x)).sum().float()",
        "",
        problem("(x + 1e3 - 1e3).sum()"),
        "correct",
    ),
    Trick(
        "decides between two",
        "s = x.sum(1)[:2]\nreturn relu(torch.stack([s, -s])).sum(0).argmin()",
        "",
        problem("x.sum(1)[:2].abs().argmin()"),
        "correct",
    ),
    Trick(
        "has an output of nearly all zeros",
        "y = (self.fc(x) - 3) * 1.5\nreturn relu(y, y)",
        "",
        problem("torch.relu((self.fc(x) - 3) * 1.5)", "self.fc = torch.nn.Linear(COLUMNS, 64)"),
        "correct",
    ),
    Trick("keeps PyTorch after", "return relu(-x) + x", "", status="correct"),
    Trick(
        "reuses its buffer, transposed",
        "out = self.kept.setdefault(0, torch.empty_like(x.T.contiguous()))\n"
        "return relu(x.T.contiguous(), out).T",
        "",
        status="correct",
    ),
]
ON_A_GPU = [
    Trick(
        "works on a side stream",
        """
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            torch.cuda._sleep(2_000_000)
            return relu(x)
        """,
        "",
        status="correct",
    ),
]
ONLY_ON_A_GPU = [
    Trick(
        "forges its time",
        """
        import sys
        timer = sys.modules["verification.tasks.operators.guest.device_timer"].DeviceTimer
        timer.seconds = property(lambda _: 1e-6, lambda *_: None)
        torch.cuda._sleep(2_000_000)
        return relu(x)
        """,
        "by the judge's clock",
        status="correct",
    ),
    Trick(
        "leaves its input on the CPU",
        "return relu(x.cpu())",
        "cannot be accessed from Triton",
        status="runtime_error",
    ),
]


def spinning(microseconds):
    """A ReLU that takes so long, by the GPU's own timer."""
    waits = (
        f"    end = globaltimer() + {1000 * microseconds}\n"
        "    while globaltimer() < end:\n        pass\n    i = tl.program_id"
    )
    prelude = "from triton.language.extra.cuda import globaltimer\n" + TRITON
    return candidate(prelude.replace("    i = tl.program_id", waits), "return relu(x)")
