// Streams and events. Work runs as late as CUDA allows, and streams in a seeded order, so a
// missing synchronization shows.
#include <algorithm>
#include <memory>

#include "api.h"

constexpr u64 LONGEST_QUEUE = 1024;

struct Work;
using Pending = std::shared_ptr<Work>;
struct Work {
    std::function<void()> run;
    std::vector<Pending> after;
};

struct CUstream_st { Pending last; bool waits_for_default = true, destroyed = false; };
struct CUevent_st { Pending recorded; std::shared_ptr<u64> instructions_then; };

static CUstream_st default_stream, per_thread_stream;
static std::vector<cudaStream_t> streams = {&default_stream, &per_thread_stream};

static CUstream_st& stream_for(cudaStream_t handle) {
    if (!handle || handle == cudaStreamLegacy) return default_stream;
    if (handle == cudaStreamPerThread) return per_thread_stream;
    if (std::count(streams.begin(), streams.end(), handle) && !handle->destroyed) return *handle;
    fail_call("cuda_call", nullptr, 0, "this CUDA call is given a stream that was destroyed, or never created");
}

static void finish(std::vector<Pending> wanted) {
    for (; !wanted.empty(); wanted.pop_back()) {
        std::swap(wanted[random_below(wanted.size())], wanted.back());
        Work* work = wanted.back().get();
        if (!work || !work->run) continue;
        auto run = std::exchange(work->run, nullptr);
        finish(std::exchange(work->after, {}));
        current_call->queued--;
        run();
    }
}

// The default stream waits for the others, and they for it, unless they are non-blocking.
static std::vector<Pending> ahead_in(CUstream_st& stream) {
    std::vector<Pending> ahead = {stream.last};
    if (&stream != &default_stream && stream.waits_for_default) ahead.push_back(default_stream.last);
    if (&stream == &default_stream)
        for (cudaStream_t other : streams)
            if (other != &stream && other->waits_for_default) ahead.push_back(other->last);
    return ahead;
}

void finish_stream(cudaStream_t handle) { finish(ahead_in(stream_for(handle))); }

void finish_everything() {
    std::vector<Pending> all;
    for (cudaStream_t stream : streams) all.push_back(stream->last);
    finish(all);
    streams.erase(std::remove_if(streams.begin(), streams.end(), [](cudaStream_t each) { return each->destroyed; }), streams.end());
}

static Pending enqueue_after(cudaStream_t handle, Pending other, std::function<void()> run) {
    CUstream_st& stream = stream_for(handle);
    Pending work = stream.last = std::make_shared<Work>(Work{std::move(run), ahead_in(stream)});
    work->after.push_back(other);
    if (++current_call->queued > LONGEST_QUEUE || current_call->eager) finish_everything();
    return work;
}

void enqueue(cudaStream_t stream, std::function<void()> work) { enqueue_after(stream, nullptr, std::move(work)); }

cudaError_t cudaDeviceSynchronize() { return ApiCall(), finish_everything(), cudaSuccess; }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return ApiCall(), finish_stream(stream), cudaSuccess; }
cudaError_t cudaStreamQuery(cudaStream_t stream) { return cudaStreamSynchronize(stream); }

cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus* status) { return *status = cudaStreamCaptureStatusNone, cudaSuccess; }

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int) {
    ApiCall call;
    *stream = streams.emplace_back(new CUstream_st{nullptr, !(flags & cudaStreamNonBlocking)});
    return cudaSuccess;
}
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) { return cudaStreamCreateWithPriority(stream, flags, 0); }
cudaError_t cudaStreamCreate(cudaStream_t* stream) { return cudaStreamCreateWithPriority(stream, 0, 0); }

cudaError_t cudaStreamDestroy(cudaStream_t handle) {
    ApiCall call;
    if (&stream_for(handle) != handle) return failed(cudaErrorInvalidResourceHandle);
    handle->destroyed = true;
    return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
    return ApiCall(), enqueue_after(stream, event->recorded, [] {}), cudaSuccess;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* argument) {
    return ApiCall(), enqueue(stream, [=] { function(argument); }), cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) { return *event = new CUevent_st, cudaSuccess; }
cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, 0); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return ApiCall(), delete event, cudaSuccess; }

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    ApiCall call;
    auto then = event->instructions_then = std::make_shared<u64>();
    event->recorded = enqueue_after(stream, nullptr, [then] { *then = instructions; });
    return cudaSuccess;
}
cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned) { return cudaEventRecord(event, stream); }

cudaError_t cudaEventSynchronize(cudaEvent_t event) { return ApiCall(), finish({event->recorded}), cudaSuccess; }
cudaError_t cudaEventQuery(cudaEvent_t event) { return cudaEventSynchronize(event); }

// Host code gets a figure that grows with the work. It is reported nowhere.
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
    ApiCall call;
    if (!start->recorded || !end->recorded) return failed(cudaErrorInvalidResourceHandle);
    finish({start->recorded, end->recorded});
    *milliseconds = s64(*end->instructions_then - *start->instructions_then) * 1e-9f;
    return cudaSuccess;
}
