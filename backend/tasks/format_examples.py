"""Answers that have the right form and solve nothing. Training prompts show two at a time."""

_BUILDER = """\
class OptimizedKernelBuilder(KernelBuilder):
    def build_kernel(self, forest_height, n_nodes, batch_size, rounds):
"""
VLIW = tuple(
    _BUILDER + "".join(f"        {line}\n" for line in body)
    for body in (
        [
            "a, b = self.alloc_scratch(), self.alloc_scratch()",
            'self.instrs.append({"load": [("const", a, 2), ("const", b, 3)]})',
            'self.instrs.append({"alu": [("*", a, a, b)]})',
        ],
        [
            "vector = self.alloc_scratch(length=VLEN)",
            'self.add("valu", ("vbroadcast", vector, self.scratch_const(5)))',
            'self.add("valu", ("+", vector, vector, vector))',
        ],
        [
            "word = self.alloc_scratch()",
            "for address in range(4):",
            '    self.add("load", ("load", word, self.scratch_const(address)))',
        ],
        [
            "left, one = self.scratch_const(3), self.scratch_const(1)",
            "top = len(self.instrs)",
            'self.add("alu", ("-", left, left, one))',
            'self.add("flow", ("cond_jump", left, top))',
        ],
    )
)

_PROGRAM = """\
#include <cuda_runtime.h>

__global__ void {name}(int* out, int n) {{
    {body}
}}

extern "C" void wcc_kernel(const int* row_ptr, const int* col_idx, int n, int* labels) {{
    int* out;
    cudaMalloc(&out, n * sizeof(int));
    {name}<<<{launch}>>>(out, n);
    cudaMemcpy(labels, out, n * sizeof(int), cudaMemcpyDeviceToHost);
    cudaFree(out);
}}
"""
WCC = tuple(
    _PROGRAM.format(name=name, launch=launch, body=body)
    for name, launch, body in (
        (
            "number",
            "(n + 255) / 256, 256",
            "int v = blockIdx.x * 256 + threadIdx.x;\n    if (v < n) out[v] = v;",
        ),
        ("clear", "1, 128", "for (int v = threadIdx.x; v < n; v += blockDim.x) out[v] = 0;"),
        ("halve", "n, 1", "atomicExch(&out[blockIdx.x], blockIdx.x / 2);"),
        (
            "share",
            "1, 32",
            "int all = __shfl_sync(~0u, n, 0);\n    if (threadIdx.x < n) out[threadIdx.x] = all;",
        ),
    )
)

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
OPERATOR_TRITON, OPERATOR_CPP = (
    tuple(form.format(result=result) for result in ("value + 7", "3 * value", "value * value - 1"))
    for form in (_TRITON, _CPP)
)
