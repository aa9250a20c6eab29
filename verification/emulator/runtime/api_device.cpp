// Device queries, errors, and the hints that change no result.
#include <cstring>
#include <map>

#include "api.h"

static thread_local cudaError_t last_error;

#define EACH_ERROR(X)                                                                                     \
    X(cudaSuccess, "no error") X(cudaErrorInvalidValue, "invalid argument") X(cudaErrorMemoryAllocation, "out of memory") \
    X(cudaErrorInvalidDevice, "invalid device ordinal") X(cudaErrorInvalidDeviceFunction, "invalid device function") \
    X(cudaErrorInvalidResourceHandle, "invalid resource handle") X(cudaErrorInvalidSymbol, "invalid device symbol") \
    X(cudaErrorInvalidConfiguration, "invalid configuration argument") X(cudaErrorInvalidPitchValue, "invalid pitch argument") \
    X(cudaErrorAssert, "device-side assert triggered") X(cudaErrorLaunchFailure, "unspecified launch failure") \
    X(cudaErrorHostMemoryNotRegistered, "memory not registered") X(cudaErrorIllegalState, "illegal state") \
    X(cudaErrorStreamCaptureUnsupported, "not permitted while capturing") X(cudaErrorStreamCaptureUnjoined, "unjoined work") \
    X(cudaErrorGraphExecUpdateFailure, "the graph was not updated")
#define NAME_OF(name, words) if (error == name) return #name;
#define WORDS_FOR(name, words) if (error == name) return words;

const char* cudaGetErrorName(cudaError_t error) { EACH_ERROR(NAME_OF) return "cudaErrorUnknown"; }
const char* cudaGetErrorString(cudaError_t error) { EACH_ERROR(WORDS_FOR) return "unknown error"; }
cudaError_t cudaPeekAtLastError() { return cudaError_t(sticky_error ?: last_error); }
cudaError_t cudaGetLastError() { return cudaError_t(sticky_error ?: std::exchange(last_error, cudaSuccess)); }

void fail(cudaError_t error, const std::string& why) {
    const char* call = current_task ? current_task->call : ApiCall::name;
    if (module.checks)
        add_finding(API_ERROR, error, {nullptr, 0, current_task ? current_task->stack : host_stack()}, {}, [&] {
            return Finding{text("%s fails with %s: %s", strstr(call, "LaunchKernel") ? "the launch" : call, cudaGetErrorName(error), why.c_str())};
        });
    throw last_error = error;
}

void misuse(cudaError_t error, const std::string& why, const char* kind) {
    if (!module.checks) fail_call(kind, nullptr, 0, "%s%s", strcmp(kind, "launch") ? "" : "a launch fails: ", why.c_str());
    fail(error, why);
}

static void require_device(int device) { require(!device, cudaErrorInvalidDevice, "there is only device 0"); }

cudaError_t cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }
cudaError_t cudaGetDevice(int* device) { return *device = 0, cudaSuccess; }
cudaError_t cudaSetDevice(int device) API(require_device(device))
cudaError_t cudaDeviceCanAccessPeer(int* can, int, int) { return *can = 0, cudaSuccess; }
cudaError_t cudaRuntimeGetVersion(int* version) { return *version = CUDART_VERSION, cudaSuccess; }
cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }

cudaError_t cudaDeviceReset() {
    ApiCall call(__func__);
    synchronize_device();
    if (module.checks && !std::exchange(sticky_error, 0)) report_leaks();
    return cudaSuccess;
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
    if (least) *least = 0;
    if (greatest) *greatest = -5;
    return cudaSuccess;
}

// Each row has an attribute, the same fact's field in cudaDeviceProp, and its value.
#define EACH_PROPERTY(X)                                                                       \
    X(MultiProcessorCount, multiProcessorCount, reported_multiprocessors)                      \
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
    X(Integrated, integrated, 0)                                                               \
    X(StreamPrioritiesSupported, streamPrioritiesSupported, 1)                                 \
    X(GlobalL1CacheSupported, globalL1CacheSupported, 1)                                       \
    X(LocalL1CacheSupported, localL1CacheSupported, 1)                                         \
    X(ComputePreemptionSupported, computePreemptionSupported, 1)                               \
    X(HostNativeAtomicSupported, hostNativeAtomicSupported, 0)                                 \
    X(IsMultiGpuBoard, isMultiGpuBoard, 0)                                                     \
    X(EccEnabled, ECCEnabled, 0)                                                               \
    X(TextureAlignment, textureAlignment, 512)                                                 \
    X(MaxPitch, memPitch, INT32_MAX)

static int attribute_of_device(cudaDeviceAttr attribute) {
#define ANSWER(name, field, fact) case cudaDevAttr##name: return fact;
    switch (attribute) {
        EACH_PROPERTY(ANSWER)
        case cudaDevAttrClockRate: case cudaDevAttrMemoryClockRate: return 1'000'000;
        case cudaDevAttrComputeMode: case cudaDevAttrKernelExecTimeout: return 0;
        case cudaDevAttrGpuOverlap: return 1;
        default: unsupported_call(text("attribute %d of cudaDeviceGetAttribute", attribute).c_str());
    }
}

static void describe_device(cudaDeviceProp* properties) {
    *properties = {};
    strcpy(properties->name, "KernelForge emulator");
    properties->totalGlobalMem = DEVICE_MEMORY;
#define FILL(name, field, fact) properties->field = fact;
    EACH_PROPERTY(FILL)
}

static std::map<cudaLimit, size_t> limits = {{cudaLimitStackSize, 1024}, {cudaLimitMallocHeapSize, 8 << 20}};

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) API(require_device(device); *value = attribute_of_device(attribute))
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) API(require_device(device); describe_device(properties))
cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) API(limits[limit] = value)
cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit) API(*value = limits[limit])

// Defined by name alone, since their parameters differ between versions of CUDA.
#define HINT(name) \
    EXPORT cudaError_t hint_##name() __asm__(#name); \
    cudaError_t hint_##name() { return cudaSuccess; }

HINT(cudaCtxResetPersistingL2Cache)
HINT(cudaDeviceGetDefaultMemPool)
HINT(cudaDeviceGetMemPool)
HINT(cudaDeviceGraphMemTrim)
HINT(cudaDeviceSetCacheConfig)
HINT(cudaDeviceSetSharedMemConfig)
HINT(cudaFuncSetCacheConfig)
HINT(cudaFuncSetSharedMemConfig)
HINT(cudaGraphUpload)
HINT(cudaMemAdvise)
HINT(cudaMemAdvise_v2)
HINT(cudaMemPoolCreate)
HINT(cudaMemPoolDestroy)
HINT(cudaMemPoolSetAttribute)
HINT(cudaMemPoolTrimTo)
HINT(cudaMemPrefetchAsync)
HINT(cudaMemPrefetchAsync_v2)
HINT(cudaProfilerStart)
HINT(cudaProfilerStop)
HINT(cudaSetDeviceFlags)
HINT(cudaStreamAttachMemAsync)
HINT(cudaStreamSetAttribute)
