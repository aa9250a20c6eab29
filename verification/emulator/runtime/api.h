// What the stand-ins for CUDA's runtime functions share.
#pragma once

#pragma GCC visibility push(default)
#include <cuda_runtime_api.h>
#pragma GCC visibility pop

#include <memory>

#include "machine.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

// Calls are not free, so that a host loop of them ends with the budget.
struct ApiCall {
    static inline std::recursive_mutex mutex;
    static inline const char* name;  // That of the outermost one.
    static inline u64 count;
    std::lock_guard<std::recursive_mutex> lock{mutex};
    const char* outer = name;

    explicit ApiCall(const char* own) { name = outer ?: own, count++, charge(1000); }
    ~ApiCall() { name = outer; }
};

// The body of every function. A statement that fails throws the error to return.
#define API(...) {                                                            \
    ApiCall call(__func__);                                                   \
    try {                                                                     \
        if (!sticky_error) { __VA_ARGS__; }                                   \
    } catch (cudaError_t error) { return error; }                             \
    return cudaError_t(sticky_error);                                         \
}

// api_device.cpp
// The program may handle this error. Where a module checks, it is a finding all the same.
[[noreturn]] void fail(cudaError_t, const std::string& why);
// Unless a module checks, this ends the call, whether or not the host code would notice.
[[noreturn]] void misuse(cudaError_t, const std::string& why, const char* kind = "cuda_call");
inline void require(bool holds, cudaError_t error, const char* why) { if (!holds) fail(error, why); }

// Work that a stream runs once, and a graph at each launch.
struct Operation {
    std::function<void()> run;
    cudaGraphNodeType type = cudaGraphNodeTypeEmpty;
    const char* call = ApiCall::name;
    u32 stack = host_stack();
};

struct Work;
using Pending = std::shared_ptr<Work>;

struct CUgraphNode_st { Operation operation; std::vector<cudaGraphNode_t> after; cudaGraph_t graph; };
struct CUgraph_st { std::vector<std::unique_ptr<CUgraphNode_st>> nodes; };

// Where a stream or an event stands in a graph that is being captured.
struct Capture { cudaGraph_t graph; std::vector<cudaGraphNode_t> last; };

struct CUstream_st {
    u32 number;
    Pending last;
    unsigned flags;
    int priority;
    bool destroyed, began_capture;
    Capture capture;
};

// api_streams.cpp
extern std::vector<cudaStream_t> streams;
extern bool has_host_functions;
CUstream_st& stream_for(cudaStream_t);
u32 new_chain();
Pending queue_work(Operation, u32 chain, std::vector<Pending> after, const CUstream_st* stream);
Pending enqueue(cudaStream_t, Operation, std::vector<Pending> also_after = {});
void run_queued_work();  // Unlike those below, it tells the host nothing.
void synchronize_stream(cudaStream_t);
void synchronize_device();

// api_graphs.cpp
cudaGraphNode_t add_node(cudaGraph_t, Operation, std::vector<cudaGraphNode_t> after);

// api_launch.cpp, api_memory.cpp and api_copies.cpp
struct Configuration {
    dim3 blocks, threads;
    size_t shared;
    cudaStream_t stream;
    Triple cluster = {};
    bool cooperative = false;
};

Operation launch_of(const struct Kernel&, const Configuration&, void** arguments);
Operation launch_of(const cudaKernelNodeParams&);
Operation copy_of(const cudaMemcpy3DParms&);
Operation fill_of(const cudaMemsetParams&);
void* allocate_for_graph(size_t size);

// api_module.cpp
struct Kernel {
    const Function* function;
    u32 most_dynamic_shared;
    bool allows_large_clusters;
};
Kernel& kernel_for(const void* host_function);
Variable& variable_for(const void* symbol);
