// PyTorch's CUDA headers need its CUDA libraries. Those in this folder need only CUDA's runtime.
#pragma once

#include <c10/util/Exception.h>
#include <cuda_runtime.h>

#define C10_CUDA_CHECK(call)                                                             \
    do {                                                                                 \
        const cudaError_t result_ = call;                                                \
        TORCH_CHECK(result_ == cudaSuccess, "CUDA error: ", cudaGetErrorString(result_)); \
    } while (0)
#define C10_CUDA_CHECK_WARN(call) (void)(call)
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())
