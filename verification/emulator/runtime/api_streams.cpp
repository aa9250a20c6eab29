// Streams and events. Work runs as late as CUDA allows, and streams in a seeded order, so a
// missing synchronization shows.
#include "api.h"

constexpr u64 LONGEST_QUEUE = 1024;

struct Work : Task {
    std::function<void()> run;
    std::vector<Pending> after;
};

struct CUevent_st { Pending recorded; std::shared_ptr<u64> instructions_then; Capture capture; unsigned flags; };

const Task* current_task;
VectorClock known_to_host;
bool host_is_waiting, has_host_functions;

static u32 chains = 2, works_made;
static CUstream_st default_stream = {0}, per_thread_stream = {1};
std::vector<cudaStream_t> streams = {&default_stream, &per_thread_stream};

u32 new_chain() { return chains++; }

CUstream_st& stream_for(cudaStream_t handle) {
    if (!handle || handle == cudaStreamLegacy) return default_stream;
    if (handle == cudaStreamPerThread) return per_thread_stream;
    if (std::count(streams.begin(), streams.end(), handle) && !handle->destroyed) return *handle;
    misuse(cudaErrorInvalidResourceHandle, "this CUDA call is given a stream that was destroyed, or never created");
}

static std::vector<const Work*> unfinished;

bool has_concurrent_work() {
    return std::any_of(unfinished.begin(), unfinished.end(), [](const Work* each) { return each->follows[current_task->chain] < current_task->number; });
}

static void finish(std::vector<Pending> wanted) {
    for (; !wanted.empty(); wanted.pop_back()) {
        std::swap(wanted[random_below(wanted.size())], wanted.back());
        Work* work = wanted.back().get();
        if (!work || !work->run) continue;
        auto run = std::exchange(work->run, nullptr);
        finish(std::exchange(work->after, {}));
        unfinished.erase(std::find(unfinished.begin(), unfinished.end(), work));
        current_call->queued--, current_task = work;
        NOTIFY(on_task(*work));
        try {
            if (!sticky_error) run();
        } catch (cudaError_t) {}  // It has been reported.
        current_task = nullptr;
        if (module.checks) report_findings();
    }
}

static void synchronize(const std::vector<Pending>& wanted) {
    host_is_waiting = true, finish(wanted), host_is_waiting = false;
    for (const Pending& work : wanted)
        if (work) known_to_host |= work->follows;
}

// The default stream waits for the others, and they for it, unless they are non-blocking.
static std::vector<Pending> ahead_in(CUstream_st& stream) {
    auto blocks = [](cudaStream_t each) { return each != &default_stream && !(each->flags & cudaStreamNonBlocking); };
    std::vector<Pending> ahead = {stream.last};
    if (blocks(&stream)) ahead.push_back(default_stream.last);
    if (&stream == &default_stream)
        for (cudaStream_t other : streams)
            if (blocks(other)) ahead.push_back(other->last);
    return ahead;
}

static std::vector<Pending> last_of_each() {
    std::vector<Pending> all;
    for (cudaStream_t stream : streams) all.push_back(stream->last);
    return all;
}

static void forget_destroyed_streams() {
    for (cudaStream_t stream : streams)
        if (stream->destroyed && stream->last) known_to_host |= stream->last->follows;
    streams.erase(std::remove_if(streams.begin(), streams.end(), [](cudaStream_t each) { return each->destroyed; }), streams.end());
}

void run_queued_work() { finish(last_of_each()), forget_destroyed_streams(); }
void synchronize_device() { synchronize(last_of_each()), forget_destroyed_streams(); }

void synchronize_stream(cudaStream_t handle) {
    require(!stream_for(handle).capture.graph, cudaErrorStreamCaptureUnsupported, "the stream is being captured, so nothing can wait for it");
    synchronize(ahead_in(stream_for(handle)));
}

Pending queue_work(Operation operation, u32 chain, std::vector<Pending> after, const CUstream_st* stream) {
    Task task = {operation.call, operation.stack, stream ? stream->number : 0, !stream, chain, ++works_made, known_to_host};
    task.follows |= VectorClock(chain, 0, task.number);
    for (const Pending& each : after)
        if (each) task.follows |= each->follows;
    current_call->queued++;
    Pending work = std::make_shared<Work>(Work{task, std::move(operation.run), std::move(after)});
    return unfinished.push_back(work.get()), work;
}

Pending enqueue(cudaStream_t handle, Operation operation, std::vector<Pending> also_after) {
    CUstream_st& stream = stream_for(handle);
    if (auto& [graph, last] = stream.capture; graph) return last = {add_node(graph, std::move(operation), last)}, nullptr;
    std::vector<Pending> after = ahead_in(stream);
    also_after.resize(std::max<size_t>(also_after.size(), 1));  // The seeded order counts on this entry.
    after.insert(after.end(), also_after.begin(), also_after.end());
    Pending work = stream.last = queue_work(std::move(operation), stream.number, std::move(after), &stream);
    if (current_call->queued > LONGEST_QUEUE || current_call->eager) run_queued_work();
    return work;
}

static void create_stream(cudaStream_t* stream, unsigned flags, int priority) {
    *stream = streams.emplace_back(new CUstream_st{new_chain(), nullptr, flags, priority});
}

static void call_on_host(cudaStream_t stream, std::function<void()> function) {
    has_host_functions = true;
    enqueue(stream, {std::move(function), cudaGraphNodeTypeHost});
}

cudaError_t cudaDeviceSynchronize() API(synchronize_device())
cudaError_t cudaStreamSynchronize(cudaStream_t stream) API(synchronize_stream(stream))
cudaError_t cudaStreamQuery(cudaStream_t stream) API(synchronize_stream(stream))
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) API(create_stream(stream, flags, priority))
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) API(create_stream(stream, flags, 0))
cudaError_t cudaStreamCreate(cudaStream_t* stream) API(create_stream(stream, 0, 0))
cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) API(*flags = stream_for(stream).flags)
cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority) API(*priority = stream_for(stream).priority)
cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long* id) API(*id = stream_for(stream).number)
cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) API(call_on_host(stream, [=] { function(data); }))
cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t function, void* data, unsigned)
    API(call_on_host(stream, [=] { function(stream, cudaSuccess, data); }))
cudaError_t cudaStreamDestroy(cudaStream_t handle)
    API(require(&stream_for(handle) == handle, cudaErrorInvalidResourceHandle, "the default stream cannot be destroyed"); handle->destroyed = true)

static std::vector<cudaEvent_t> events;

static CUevent_st& event_for(cudaEvent_t handle) {
    if (std::find(events.rbegin(), events.rend(), handle) != events.rend()) return *handle;
    misuse(cudaErrorInvalidResourceHandle, "this CUDA call is given an event that was destroyed, or never created");
}

static void record(CUevent_st& event, cudaStream_t stream) {
    if ((event.capture = stream_for(stream).capture).graph) return;
    auto then = event.instructions_then = std::make_shared<u64>();
    event.recorded = enqueue(stream, {[then] { *then = instructions; }});
}

// An event that was recorded in a capture draws the stream into that capture.
static void wait_for(CUevent_st& event, cudaStream_t stream) {
    if (!event.capture.graph) return void(enqueue(stream, {[] {}}, {event.recorded}));
    Capture& capture = stream_for(stream).capture;
    capture.graph = event.capture.graph;
    capture.last.insert(capture.last.end(), event.capture.last.begin(), event.capture.last.end());
}

// Host code gets a figure that grows with the work.
static float milliseconds_between(CUevent_st& start, CUevent_st& end) {
    require(start.recorded && end.recorded, cudaErrorInvalidResourceHandle, "one of the events was never recorded");
    require(!((start.flags | end.flags) & cudaEventDisableTiming), cudaErrorInvalidResourceHandle, "one of the events was created with cudaEventDisableTiming");
    add_note("The times that the program measured are not a GPU's: here events count instructions");
    synchronize({start.recorded, end.recorded});
    return (s64(*end.instructions_then - *start.instructions_then) + 1000) * 1e-9f;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) API(*event = events.emplace_back(new CUevent_st{{}, {}, {}, flags}))
cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, 0); }
cudaError_t cudaEventDestroy(cudaEvent_t event) API(delete &event_for(event); events.erase(std::find(events.begin(), events.end(), event)))
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) API(record(event_for(event), stream))
cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned) API(record(event_for(event), stream))
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) API(wait_for(event_for(event), stream))
cudaError_t cudaEventSynchronize(cudaEvent_t event) API(synchronize({event_for(event).recorded}))
cudaError_t cudaEventQuery(cudaEvent_t event) API(synchronize({event_for(event).recorded}))
cudaError_t cudaEventElapsedTime(float* found, cudaEvent_t start, cudaEvent_t end) API(*found = milliseconds_between(event_for(start), event_for(end)))
