#pragma once

#include <ATen/cuda/Exceptions.h>
#include <c10/cuda/CUDAStream.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

namespace at::cuda {
inline bool is_available() { return true; }
inline int warp_size() { return 32; }

inline cudaDeviceProp* getCurrentDeviceProperties() {
    static cudaDeviceProp properties;
    AT_CUDA_CHECK(cudaGetDeviceProperties(&properties, 0));
    return &properties;
}

inline cudaDeviceProp* getDeviceProperties(c10::DeviceIndex) { return getCurrentDeviceProperties(); }
}
