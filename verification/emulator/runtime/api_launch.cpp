// Launches. One that a GPU would refuse ends the call, whether or not the host code checks.
#include <cstring>

#include "api.h"

constexpr u64 LAUNCH_CHARGE = 4000;

struct Configuration {
    dim3 blocks, threads;
    size_t shared;
    cudaStream_t stream;
    Triple cluster = {};
    bool cooperative = false;
};

static thread_local std::vector<Configuration> configurations;

static std::string refusal(const Kernel& kernel, const Configuration& wanted, Triple cluster) {
    const Function& function = *kernel.function;
    dim3 blocks = wanted.blocks, block = wanted.threads;
    u64 threads = u64(block.x) * block.y * block.z, count = u64(blocks.x) * blocks.y * blocks.z;
    if (!count || !threads) return "its grid or its blocks are empty; skip a launch that has no work";
    if (threads > function.most_threads || block.z > 64)
        return text("a block has %lu threads, and this kernel can have %u", threads, function.most_threads);
    if (blocks.x >> 31 || blocks.y > 65535 || blocks.z > 65535) return "its grid is too large";
    if (wanted.shared > kernel.most_dynamic_shared)
        return text("it asks for %zu bytes of dynamic shared memory, and may have %u", wanted.shared, kernel.most_dynamic_shared);
    u32 resident = blocks_per_multiprocessor(function, threads, wanted.shared) * H100_MULTIPROCESSORS;
    if (!resident) return text("%lu threads of %u registers each do not fit a multiprocessor", threads, function.registers);
    if (wanted.cooperative && count > resident)
        return text("a cooperative grid must fit the device at once, and an H100 holds %u of its %lu blocks", resident, count);
    if (!volume(cluster) || volume(cluster) > (kernel.allows_large_clusters ? 16 : 8))
        return text("a cluster cannot have %u blocks", volume(cluster));
    if (blocks.x % cluster.x || blocks.y % cluster.y || blocks.z % cluster.z) return "its grid is not a whole number of clusters";
    return "";
}

static u64 grid_barrier_workspace() {
    static u64 address;
    if (!address) {
        Region* region = allocate(64, false, "the grid barrier");
        memset(region->bytes, 0, region->size);
        address = region->base;
    }
    return address;
}

static cudaError_t launch(const void* host_function, const Configuration& wanted, void** arguments) {
    ApiCall call;
    charge(LAUNCH_CHARGE);
    Kernel* kernel = kernel_for(host_function);
    if (!kernel) fail_call("launch", nullptr, 0, "a launch fails: what it names is not a kernel");
    const Function& function = *kernel->function;
    bool clustered = function.cluster.x || wanted.cluster.x;
    Triple cluster = function.cluster.x ? function.cluster : clustered ? wanted.cluster : Triple{1, 1, 1};
    if (std::string why = refusal(*kernel, wanted, cluster); !why.empty())
        fail_call("launch", nullptr, 0, "a launch fails: %s", why.c_str());

    dim3 blocks = wanted.blocks, threads = wanted.threads;
    Launch planned = {&function, {
        {threads.x, threads.y, threads.z}, {blocks.x, blocks.y, blocks.z},
        {blocks.x / cluster.x, blocks.y / cluster.y, blocks.z / cluster.z}, cluster,
        volume(cluster), clustered, u32(wanted.shared), MULTIPROCESSORS,
        wanted.cooperative ? grid_barrier_workspace() : 0}, {}, wanted.cooperative};
    for (u32 index = 0; index < function.parameter_count; index++) {
        Span span = function.parameters[index];
        planned.parameters.resize(span.offset + span.size);
        memcpy(&planned.parameters[span.offset], arguments[index], span.size);
    }
    planned.parameters.reserve(planned.parameters.size() + 8);  // Reads are watched by whole words.

    if (ALL_AGREE(allows_launch())) enqueue(wanted.stream, [planned = std::move(planned)] { run_grid(planned); });
    return cudaSuccess;
}

EXPORT unsigned __cudaPushCallConfiguration(dim3 blocks, dim3 threads, size_t shared, cudaStream_t stream) {
    configurations.push_back({blocks, threads, shared, stream});
    return 0;
}

EXPORT cudaError_t __cudaPopCallConfiguration(dim3* blocks, dim3* threads, size_t* shared, cudaStream_t* stream) {
    if (configurations.empty()) fail_call("launch", nullptr, 0, "a kernel is called without <<<...>>>");
    Configuration last = configurations.back();
    configurations.pop_back();
    *blocks = last.blocks, *threads = last.threads, *shared = last.shared, *stream = last.stream;
    return cudaSuccess;
}

EXPORT cudaError_t __cudaLaunchKernel(const void* kernel, dim3 blocks, dim3 threads, void** arguments, size_t shared, cudaStream_t stream) {
    return launch(kernel, {blocks, threads, shared, stream}, arguments);
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 blocks, dim3 threads, void** arguments, size_t shared, cudaStream_t stream) {
    return launch(kernel, {blocks, threads, shared, stream}, arguments);
}

cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 blocks, dim3 threads, void** arguments, size_t shared, cudaStream_t stream) {
    return launch(kernel, {blocks, threads, shared, stream, {}, true}, arguments);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* given, const void* kernel, void** arguments) {
    Configuration wanted = {given->gridDim, given->blockDim, given->dynamicSmemBytes, given->stream};
    for (unsigned index = 0; index < given->numAttrs; index++) {
        auto& value = given->attrs[index].val;
        switch (given->attrs[index].id) {
            case cudaLaunchAttributeClusterDimension: wanted.cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z}; break;
            case cudaLaunchAttributeCooperative: wanted.cooperative = value.cooperative; break;
            case cudaLaunchAttributeIgnore:
            case cudaLaunchAttributePriority:
            case cudaLaunchAttributeAccessPolicyWindow:
            case cudaLaunchAttributeClusterSchedulingPolicyPreference:
            case cudaLaunchAttributeProgrammaticStreamSerialization: break;
            default: unsupported_call(text("launch attribute %d of cudaLaunchKernelEx", given->attrs[index].id).c_str());
        }
    }
    return launch(kernel, wanted, arguments);
}

cudaError_t cudaFuncSetAttribute(const void* host_function, cudaFuncAttribute attribute, int value) {
    ApiCall call;
    Kernel* kernel = kernel_for(host_function);
    if (!kernel) return failed(cudaErrorInvalidDeviceFunction);
    switch (attribute) {
        case cudaFuncAttributeMaxDynamicSharedMemorySize:
            if (u32(value) > SHARED_BY_OPT_IN - kernel->function->shared_bytes) return failed(cudaErrorInvalidValue);
            kernel->most_dynamic_shared = value;
            break;
        case cudaFuncAttributeNonPortableClusterSizeAllowed: kernel->allows_large_clusters = value; break;
        case cudaFuncAttributePreferredSharedMemoryCarveout:
        case cudaFuncAttributeClusterSchedulingPolicyPreference: break;
        default: unsupported_call(text("attribute %d of cudaFuncSetAttribute", attribute).c_str());
    }
    return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* host_function) {
    ApiCall call;
    Kernel* kernel = kernel_for(host_function);
    if (!kernel) return failed(cudaErrorInvalidDeviceFunction);
    const Function& function = *kernel->function;
    *attributes = {};
    attributes->sharedSizeBytes = function.shared_bytes;
    attributes->localSizeBytes = function.local.size;
    attributes->numRegs = function.registers;
    attributes->maxThreadsPerBlock = function.most_threads;
    while (!blocks_per_multiprocessor(function, attributes->maxThreadsPerBlock, 0) && attributes->maxThreadsPerBlock > 32)
        attributes->maxThreadsPerBlock -= 32;
    attributes->maxDynamicSharedSizeBytes = kernel->most_dynamic_shared;
    attributes->ptxVersion = attributes->binaryVersion = module.architecture;
    return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* host_function, int threads, size_t shared, unsigned) {
    ApiCall call;
    Kernel* kernel = kernel_for(host_function);
    if (!kernel) return failed(cudaErrorInvalidDeviceFunction);
    *blocks = blocks_per_multiprocessor(*kernel->function, threads, shared);
    return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* host_function, int threads, size_t shared) {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, host_function, threads, shared, 0);
}
