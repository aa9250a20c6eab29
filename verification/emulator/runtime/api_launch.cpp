// Launches, and what a program can ask about a kernel.
#include <cstring>

#include "api.h"

constexpr u64 LAUNCH_CHARGE = 4000;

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
    static u64 address = allocate_zeros(64, false, "grid_barrier")->base;
    return address;
}

Operation launch_of(const Kernel& kernel, const Configuration& wanted, void** arguments) {
    charge(LAUNCH_CHARGE);
    const Function& function = *kernel.function;
    bool clustered = function.cluster.x || wanted.cluster.x;
    Triple cluster = function.cluster.x ? function.cluster : clustered ? wanted.cluster : Triple{1, 1, 1};
    if (std::string why = refusal(kernel, wanted, cluster); !why.empty())
        misuse(wanted.shared > kernel.most_dynamic_shared ? cudaErrorInvalidValue : cudaErrorInvalidConfiguration, why, "launch");

    dim3 blocks = wanted.blocks, threads = wanted.threads;
    Launch planned = {&function, {
        {threads.x, threads.y, threads.z}, {blocks.x, blocks.y, blocks.z},
        {blocks.x / cluster.x, blocks.y / cluster.y, blocks.z / cluster.z}, cluster,
        volume(cluster), clustered, u32(wanted.shared), reported_multiprocessors,
        wanted.cooperative ? grid_barrier_workspace() : 0}, {}, wanted.cooperative};
    for (u32 index = 0; index < function.parameter_count; index++) {
        Span span = function.parameters[index];
        planned.parameters.resize(span.offset + span.size);
        memcpy(&planned.parameters[span.offset], arguments[index], span.size);
    }
    return {[planned]() mutable {
        planned.parameters.reserve(planned.parameters.size() + 8);  // Reads are watched by whole words.
        run_grid(planned);
    }, cudaGraphNodeTypeKernel};
}

Operation launch_of(const cudaKernelNodeParams& given) {
    if (given.extra) unsupported_call("a kernel node's `extra` arguments");
    return launch_of(kernel_for(given.func), {given.gridDim, given.blockDim, given.sharedMemBytes}, given.kernelParams);
}

static void launch(const void* host_function, const Configuration& wanted, void** arguments) {
    Operation planned = launch_of(kernel_for(host_function), wanted, arguments);
    if (stream_for(wanted.stream).capture.graph || ALL_AGREE(allows_launch())) enqueue(wanted.stream, std::move(planned));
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

EXPORT cudaError_t __cudaLaunchKernel(const void* kernel, dim3 blocks, dim3 threads, void** arguments, size_t shared, cudaStream_t stream)
    API(launch(kernel, {blocks, threads, shared, stream}, arguments))

cudaError_t cudaLaunchKernel(const void* kernel, dim3 blocks, dim3 threads, void** arguments, size_t shared, cudaStream_t stream)
    API(launch(kernel, {blocks, threads, shared, stream}, arguments))

cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 blocks, dim3 threads, void** arguments, size_t shared, cudaStream_t stream)
    API(launch(kernel, {blocks, threads, shared, stream, {}, true}, arguments))

static Configuration configuration_of(const cudaLaunchConfig_t* given) {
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
    return wanted;
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* given, const void* kernel, void** arguments) API(launch(kernel, configuration_of(given), arguments))

static void set_attribute(Kernel& kernel, cudaFuncAttribute attribute, int value) {
    switch (attribute) {
        case cudaFuncAttributeMaxDynamicSharedMemorySize:
            require(u32(value) <= SHARED_BY_OPT_IN - kernel.function->shared_bytes, cudaErrorInvalidValue, "a block may have 227 KB of shared memory");
            kernel.most_dynamic_shared = value;
            break;
        case cudaFuncAttributeNonPortableClusterSizeAllowed: kernel.allows_large_clusters = value; break;
        case cudaFuncAttributePreferredSharedMemoryCarveout:
        case cudaFuncAttributeClusterSchedulingPolicyPreference: break;
        default: unsupported_call(text("attribute %d of cudaFuncSetAttribute", attribute).c_str());
    }
}

static cudaFuncAttributes attributes_of(const Kernel& kernel) {
    const Function& function = *kernel.function;
    cudaFuncAttributes found = {};
    found.sharedSizeBytes = function.shared_bytes;
    found.localSizeBytes = function.local.size;
    found.numRegs = function.registers;
    found.maxThreadsPerBlock = function.most_threads;
    while (!blocks_per_multiprocessor(function, found.maxThreadsPerBlock, 0) && found.maxThreadsPerBlock > 32) found.maxThreadsPerBlock -= 32;
    found.maxDynamicSharedSizeBytes = kernel.most_dynamic_shared;
    found.ptxVersion = found.binaryVersion = module.architecture;
    return found;
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) API(set_attribute(kernel_for(kernel), attribute, value))
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) API(*attributes = attributes_of(kernel_for(kernel)))
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* kernel, int threads, size_t shared, unsigned)
    API(*blocks = blocks_per_multiprocessor(*kernel_for(kernel).function, threads, shared))

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel, int threads, size_t shared) {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, kernel, threads, shared, 0);
}
