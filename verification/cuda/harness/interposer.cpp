// Stands between a library and CUDA's real runtime. It checks every launch, which the library
// need not do, and tells the observers what can be seen from the host.
#include <dlfcn.h>

#include <mutex>
#include <utility>

#pragma GCC visibility push(default)
#include <cuda_runtime_api.h>
#pragma GCC visibility pop

#include "observer.h"

#define EXPORT extern "C" __attribute__((visibility("default")))
#define REAL(name) ({ static auto found = reinterpret_cast<decltype(&name)>(dlsym(cuda, #name)); found; })

static void* cuda;
static std::mutex mutex;

static void require(cudaError_t error, const char* kind, const char* what) {
    if (error) fail_call(kind, nullptr, 0, "%s: %s", what, REAL(cudaGetErrorString)(error));
}

void open_runtime(void* beneath) {
    cuda = beneath;
    require(REAL(cudaFree)(nullptr), "device", "CUDA cannot open the GPU");
}

void prepare_call() { attach_observers(); }
void begin_call() {}

void end_call() {
    require(REAL(cudaDeviceSynchronize)(), "gpu", "a kernel fails");
    NOTIFY(on_end());
}

// It puts events around each launch, which slows the call down.
static struct KernelTimer : Observer {
    using Observer::Observer;

    bool is_on;
    std::vector<std::pair<cudaEvent_t, cudaEvent_t>> intervals;

    void on_begin(const char*) override { is_on = true; }

    void on_end() override {
        double nanoseconds = 0;
        for (auto [start, end] : std::exchange(intervals, {})) {
            float milliseconds = 0;
            REAL(cudaEventElapsedTime)(&milliseconds, start, end);
            nanoseconds += milliseconds * 1e6;
            REAL(cudaEventDestroy)(start), REAL(cudaEventDestroy)(end);
        }
        add_report(R"({"kernel_nanoseconds": %.0f})", nanoseconds);
        is_on = false;
    }

    cudaEvent_t mark(cudaStream_t stream) {
        cudaEvent_t event = nullptr;
        cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
        if (is_on) REAL(cudaStreamIsCapturing)(stream, &capture);  // There an event could not be read.
        if (is_on && capture == cudaStreamCaptureStatusNone) REAL(cudaEventCreate)(&event), REAL(cudaEventRecord)(event, stream);
        return event;
    }
} timer("KernelTimer");

template <class Start>
static cudaError_t watched(cudaStream_t stream, Start launch) {
    std::lock_guard lock(mutex);
    if (!ALL_AGREE(allows_launch())) return cudaSuccess;
    cudaEvent_t start = timer.mark(stream);
    require(launch(), "launch", "a launch fails");
    if (start) timer.intervals.push_back({start, timer.mark(stream)});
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
    return kind == cudaMemcpyHostToDevice && !ALL_AGREE(allows_upload(from, size));
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind kind) {
    return is_withheld(from, size, kind) ? REAL(cudaMemset)(to, 0, size) : REAL(cudaMemcpy)(to, from, size, kind);
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind, cudaStream_t stream) {
    return is_withheld(from, size, kind) ? REAL(cudaMemsetAsync)(to, 0, size, stream) : REAL(cudaMemcpyAsync)(to, from, size, kind, stream);
}
