// Stands between a candidate and CUDA's real runtime. It checks every launch, which a candidate
// need not do, times the kernels when asked, and applies the blindfolds.
#include <dlfcn.h>

#include <mutex>
#include <vector>

#pragma GCC visibility push(default)
#include <cuda_runtime_api.h>
#pragma GCC visibility pop

#include "call.h"

#define EXPORT extern "C" __attribute__((visibility("default")))
#define REAL(name) ({ static auto found = reinterpret_cast<decltype(&name)>(dlsym(cuda, #name)); found; })

struct Interval { cudaEvent_t start, end; };

static void* cuda;
static std::mutex mutex;
static std::vector<Interval> intervals;

static void require(cudaError_t error, const char* kind, const char* what) {
    if (error) fail_call(kind, nullptr, 0, "%s: %s", what, REAL(cudaGetErrorString)(error));
}

void open_runtime(void* beneath) {
    cuda = beneath;
    require(REAL(cudaFree)(nullptr), "device", "CUDA cannot open the GPU");
}

void begin_call() {}

void end_call() {
    require(REAL(cudaDeviceSynchronize)(), "gpu", "a kernel fails");
    for (Interval each : intervals) {
        float milliseconds = 0;
        REAL(cudaEventElapsedTime)(&milliseconds, each.start, each.end);
        current_call->kernel_nanoseconds += milliseconds * 1e6;
        REAL(cudaEventDestroy)(each.start), REAL(cudaEventDestroy)(each.end);
    }
    intervals.clear();
}

// Only for counted calls, and events in a captured stream could not be read.
static bool is_to_be_timed(cudaStream_t stream) {
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    if (current_call->counts) REAL(cudaStreamIsCapturing)(stream, &capture);
    return current_call->counts && capture == cudaStreamCaptureStatusNone;
}

static cudaEvent_t mark(cudaStream_t stream) {
    cudaEvent_t event;
    REAL(cudaEventCreate)(&event), REAL(cudaEventRecord)(event, stream);
    return event;
}

template <class Launch>
static cudaError_t watched(cudaStream_t stream, Launch launch) {
    std::lock_guard lock(mutex);
    current_call->launches++;
    if (current_call->blindfold == NO_KERNELS) return cudaSuccess;
    cudaEvent_t start = is_to_be_timed(stream) ? mark(stream) : nullptr;
    require(launch(), "launch", "a launch fails");
    if (start) intervals.push_back({start, mark(stream)});
    return cudaSuccess;
}

#define WATCH_LAUNCH(name)                                                                                          \
    EXPORT cudaError_t name(const void* kernel, dim3 blocks, dim3 threads, void** arguments, size_t shared, cudaStream_t stream) { \
        return watched(stream, [&] { return REAL(name)(kernel, blocks, threads, arguments, shared, stream); });     \
    }
WATCH_LAUNCH(__cudaLaunchKernel)
WATCH_LAUNCH(cudaLaunchKernel)
WATCH_LAUNCH(cudaLaunchCooperativeKernel)

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* how, const void* kernel, void** arguments) {
    return watched(how->stream, [&] { return REAL(cudaLaunchKernelExC)(how, kernel, arguments); });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
    return watched(stream, [&] { return REAL(cudaGraphLaunch)(graph, stream); });
}

static bool is_withheld(const void* from, size_t size, cudaMemcpyKind kind) {
    return kind == cudaMemcpyHostToDevice && current_call->withholds(from, size);
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind kind) {
    return is_withheld(from, size, kind) ? REAL(cudaMemset)(to, 0, size) : REAL(cudaMemcpy)(to, from, size, kind);
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind, cudaStream_t stream) {
    return is_withheld(from, size, kind) ? REAL(cudaMemsetAsync)(to, 0, size, stream) : REAL(cudaMemcpyAsync)(to, from, size, kind, stream);
}
