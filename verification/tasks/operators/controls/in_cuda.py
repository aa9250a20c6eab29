import torch
from torch.utils.cpp_extension import load_inline

KERNEL = """
#include <cuda_runtime.h>
__global__ void add_one(const float* x, float* out) { out[threadIdx.x] = x[threadIdx.x] + 1; }
void launch(size_t x, size_t out) { add_one<<<1, 256>>>((float*)x, (float*)out); }
"""

extension = load_inline(
    "control",
    "#include <pybind11/pybind11.h>\nvoid launch(size_t x, size_t out);",
    KERNEL,
    functions="launch",
    no_implicit_headers=True,
    with_pytorch_error_handling=False,
)


class ModelNew(torch.nn.Module):
    def forward(self, x):
        out = torch.empty_like(x)
        extension.launch(x.data_ptr(), out.data_ptr())
        return out
