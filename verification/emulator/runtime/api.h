// What the stand-ins for CUDA's runtime functions share.
#pragma once

#pragma GCC visibility push(default)
#include <cuda_runtime_api.h>
#pragma GCC visibility pop

#include <functional>
#include <mutex>
#include <utility>

#include "machine.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

// Begins every function. Calls are not free, so that a host loop of them ends with the budget.
struct ApiCall {
    static inline std::recursive_mutex mutex;
    std::lock_guard<std::recursive_mutex> lock{mutex};
    ApiCall() { charge(1000); }
};

// api_device.cpp
cudaError_t failed(cudaError_t error);

// api_streams.cpp
void enqueue(cudaStream_t, std::function<void()> work);
void finish_stream(cudaStream_t);
void finish_everything();

// api_module.cpp
struct Kernel {
    const Function* function;
    u32 most_dynamic_shared;
    bool allows_large_clusters;
};
Kernel* kernel_for(const void* host_function);
Variable& variable_for(const void* symbol);
