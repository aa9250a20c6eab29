// Device queries, errors, and the hints that change no result.
#include <cstring>
#include <map>

#include "api.h"

static thread_local cudaError_t last_error;

cudaError_t failed(cudaError_t error) { return last_error = error; }
cudaError_t cudaPeekAtLastError() { return last_error; }
cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

const char* cudaGetErrorName(cudaError_t error) {
#define NAME(each) case each: return #each;
    switch (error) {
        NAME(cudaSuccess) NAME(cudaErrorInvalidValue) NAME(cudaErrorMemoryAllocation) NAME(cudaErrorInvalidDevice)
        NAME(cudaErrorInvalidDeviceFunction) NAME(cudaErrorInvalidResourceHandle) NAME(cudaErrorHostMemoryNotRegistered)
        default: return "cudaErrorUnknown";
    }
}
const char* cudaGetErrorString(cudaError_t error) { return error ? cudaGetErrorName(error) : "no error"; }

cudaError_t cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }
cudaError_t cudaGetDevice(int* device) { return *device = 0, cudaSuccess; }
cudaError_t cudaSetDevice(int device) { return device ? failed(cudaErrorInvalidDevice) : cudaSuccess; }
cudaError_t cudaRuntimeGetVersion(int* version) { return *version = CUDART_VERSION, cudaSuccess; }
cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }
cudaError_t cudaDeviceReset() { return cudaDeviceSynchronize(); }

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
    if (least) *least = 0;
    if (greatest) *greatest = -5;
    return cudaSuccess;
}

// Each row has an attribute, the same fact's field in cudaDeviceProp, and its value.
#define EACH_PROPERTY(X)                                                                       \
    X(MultiProcessorCount, multiProcessorCount, MULTIPROCESSORS)                               \
    X(ComputeCapabilityMajor, major, module.architecture / 10)                                 \
    X(ComputeCapabilityMinor, minor, module.architecture % 10)                                 \
    X(WarpSize, warpSize, 32)                                                                  \
    X(MaxThreadsPerBlock, maxThreadsPerBlock, 1024)                                            \
    X(MaxBlockDimX, maxThreadsDim[0], 1024)                                                    \
    X(MaxBlockDimY, maxThreadsDim[1], 1024)                                                    \
    X(MaxBlockDimZ, maxThreadsDim[2], 64)                                                      \
    X(MaxGridDimX, maxGridSize[0], INT32_MAX)                                                  \
    X(MaxGridDimY, maxGridSize[1], 65535)                                                      \
    X(MaxGridDimZ, maxGridSize[2], 65535)                                                      \
    X(MaxThreadsPerMultiProcessor, maxThreadsPerMultiProcessor, THREADS_PER_SM)                \
    X(MaxBlocksPerMultiprocessor, maxBlocksPerMultiProcessor, BLOCKS_PER_SM)                   \
    X(MaxRegistersPerBlock, regsPerBlock, REGISTERS_PER_SM)                                    \
    X(MaxRegistersPerMultiprocessor, regsPerMultiprocessor, REGISTERS_PER_SM)                  \
    X(MaxSharedMemoryPerBlock, sharedMemPerBlock, SHARED_PER_BLOCK)                            \
    X(MaxSharedMemoryPerBlockOptin, sharedMemPerBlockOptin, SHARED_BY_OPT_IN)                  \
    X(MaxSharedMemoryPerMultiprocessor, sharedMemPerMultiprocessor, SHARED_PER_SM)             \
    X(ReservedSharedMemoryPerBlock, reservedSharedMemPerBlock, 1024)                           \
    X(TotalConstantMemory, totalConstMem, 64 << 10)                                            \
    X(L2CacheSize, l2CacheSize, 50 << 20)                                                      \
    X(MaxPersistingL2CacheSize, persistingL2CacheMaxSize, 30 << 20)                            \
    X(MaxAccessPolicyWindowSize, accessPolicyMaxWindowSize, 128 << 20)                         \
    X(GlobalMemoryBusWidth, memoryBusWidth, 5120)                                              \
    X(AsyncEngineCount, asyncEngineCount, 2)                                                   \
    X(CooperativeLaunch, cooperativeLaunch, 1)                                                 \
    X(ClusterLaunch, clusterLaunch, module.architecture >= 90)                                 \
    X(ConcurrentKernels, concurrentKernels, 1)                                                 \
    X(UnifiedAddressing, unifiedAddressing, 1)                                                 \
    X(ManagedMemory, managedMemory, 1)                                                         \
    X(ConcurrentManagedAccess, concurrentManagedAccess, 1)                                     \
    X(CanMapHostMemory, canMapHostMemory, 1)                                                   \
    X(HostRegisterSupported, hostRegisterSupported, 1)                                         \
    X(MemoryPoolsSupported, memoryPoolsSupported, 1)                                           \
    X(PageableMemoryAccess, pageableMemoryAccess, 0)                                           \
    X(Integrated, integrated, 0)

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
    if (device) return failed(cudaErrorInvalidDevice);
#define ANSWER(name, field, fact) case cudaDevAttr##name: return *value = fact, cudaSuccess;
    switch (attribute) {
        EACH_PROPERTY(ANSWER)
        case cudaDevAttrClockRate: case cudaDevAttrMemoryClockRate: return *value = 1'000'000, cudaSuccess;
        default: unsupported_call(text("attribute %d of cudaDeviceGetAttribute", attribute).c_str());
    }
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
    if (device) return failed(cudaErrorInvalidDevice);
    *properties = {};
    strcpy(properties->name, "KernelForge emulator");
    properties->totalGlobalMem = DEVICE_MEMORY;
#define FILL(name, field, fact) properties->field = fact;
    EACH_PROPERTY(FILL)
    return cudaSuccess;
}

static std::map<cudaLimit, size_t> limits = {{cudaLimitStackSize, 1024}, {cudaLimitMallocHeapSize, 8 << 20}};

cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) { return ApiCall(), limits[limit] = value, cudaSuccess; }
cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit) { return ApiCall(), *value = limits[limit], cudaSuccess; }

// Defined by name alone, since their parameters differ between versions of CUDA.
#define HINT(name) \
    EXPORT cudaError_t hint_##name() __asm__(#name); \
    cudaError_t hint_##name() { return cudaSuccess; }

HINT(cudaCtxResetPersistingL2Cache)
HINT(cudaDeviceGetDefaultMemPool)
HINT(cudaDeviceSetCacheConfig)
HINT(cudaDeviceSetSharedMemConfig)
HINT(cudaFuncSetCacheConfig)
HINT(cudaFuncSetSharedMemConfig)
HINT(cudaMemAdvise)
HINT(cudaMemAdvise_v2)
HINT(cudaMemPoolSetAttribute)
HINT(cudaMemPrefetchAsync)
HINT(cudaMemPrefetchAsync_v2)
HINT(cudaSetDeviceFlags)
HINT(cudaStreamAttachMemAsync)
HINT(cudaStreamSetAttribute)
