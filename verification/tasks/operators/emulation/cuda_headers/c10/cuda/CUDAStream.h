#pragma once

#include <c10/cuda/CUDAFunctions.h>

namespace c10::cuda {
class CUDAStream {
    cudaStream_t handle;

public:
    explicit CUDAStream(cudaStream_t handle) : handle(handle) {}
    operator cudaStream_t() const { return handle; }
    cudaStream_t stream() const { return handle; }
    DeviceIndex device_index() const { return 0; }
    bool query() const { return cudaStreamQuery(handle) == cudaSuccess; }
    void synchronize() const { C10_CUDA_CHECK(cudaStreamSynchronize(handle)); }
};

inline cudaStream_t current_stream_;

inline CUDAStream getDefaultCUDAStream(DeviceIndex = -1) { return CUDAStream(nullptr); }
inline CUDAStream getCurrentCUDAStream(DeviceIndex = -1) { return CUDAStream(current_stream_); }
inline void setCurrentCUDAStream(CUDAStream stream) { current_stream_ = stream; }

inline CUDAStream getStreamFromPool(bool = false, DeviceIndex = -1) {
    cudaStream_t made;
    C10_CUDA_CHECK(cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking));
    return CUDAStream(made);
}
}
