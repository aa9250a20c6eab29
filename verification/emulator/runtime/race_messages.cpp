// Describes a race: who, where, why nothing orders them, and the usual remedy.
#include <cstring>

#include "races.h"

struct Explanation { std::string reason; const char* remedy; };

static std::string stream_name(const Task& task) {
    return task.in_graph ? "a graph" : task.stream ? task.stream == 1 ? "the thread's default stream" : text("stream %u", task.stream - 1) : "the default stream";
}

static Explanation between_tasks(const Task& old, const Task& mine) {
    if (old.in_graph && mine.in_graph) return {"They are nodes of a graph, and no path of edges leads from one to the other", "Make one node depend on the other"};
    return {"One is in " + stream_name(old) + " and the other in " + stream_name(mine) + ", and no event or synchronization orders them",
            "Record an event after the first and call cudaStreamWaitEvent before the second, or put both in one stream"};
}

static Explanation within_kernel(const Record& old, const Record& mine, bool lacks_only_a_fence) {
    u32 one = old.thread >> block_bits, other = mine.thread >> block_bits;
    if (old.time == IN_FLIGHT)
        return {"The first is asynchronous, and nobody has waited for it", "Wait for its group or its mbarrier first. After a wait for a group, other threads need a barrier too"};
    if (old.scope && mine.scope && !mine.needs_lockstep)
        return {text("Both are atomic, but one only within its %s, and the threads are in different ones", std::min<u32>(old.scope, mine.scope) == CTA ? "block" : "cluster"),
                "Give both the device's scope: atomicAdd in place of atomicAdd_block, or cuda::thread_scope_device"};
    if (lacks_only_a_fence)
        return {"The second thread has read a flag that the first set after a fence, but has no fence of that scope after the read",
                "Put __threadfence() after the read of the flag, or read it with memory_order_acquire"};
    if ((old.thread ^ mine.thread) < 32)
        return {"They are in one warp, whose lanes need not run in lockstep, and no __syncwarp() or __syncthreads() lies between them",
                "Put a barrier between them, or use atomics if both update the value"};
    if (one == other) return {"They are in different warps of one block, and no barrier lies between them", "Put __syncthreads() between them, or use atomics if both update the value"};
    if (one / grid.cluster_nctarank == other / grid.cluster_nctarank)
        return {"They are in different blocks of one cluster, and no cluster barrier lies between them", "Put cluster.sync() between them, or use atomics for both"};
    return {"They are in different blocks, and no grid barrier orders them, nor a flag with fences of the device's scope",
            "Use atomics for both, or split the kernel in two; a flag needs __threadfence() before it is set and after it is read"};
}

static bool writes_what_is_there(const Record& old, const Record& mine, const MemoryAccess* access) {
    if (!access || !access->value || old.kind != WRITE || mine.kind != WRITE) return false;
    const u8* there = access->target.view().bytes;
    if (old.time == IN_FLIGHT) there = value_in_flight(access->lane, there) ?: there;
    return !memcmp(there, access->value, access->bytes);
}

void RaceDetector::report(const Record& old, const Record& mine, Target target, const MemoryAccess* access) {
    const PastTask &earlier = old.time < task_started ? task_at(old.time) : tasks.back(), &current = tasks.back();
    auto place = [](const Record& record, const PastTask& task) {
        const Site& site = module.sites[record.site];
        return record.thread != NO_THREAD && site.file ? Where{site.file, site.line} : Where{nullptr, 0, task.stack};
    };
    bool is_harmless = writes_what_is_there(old, mine, access);
    if (is_harmless && access->site().is_in_library) return;  // Cooperative groups do this, and nobody can mend it.
    add_finding(RACE, is_harmless, place(old, earlier), place(mine, current), [&]() -> Finding {
        auto deed = [&](const Record& record, const PastTask& task) {
            const char* verb = record.kind == READ ? "reads" : record.kind == WRITE ? strstr(task.call, "Free") ? "frees" : "writes" : "atomically updates";
            if (record.thread == NO_THREAD) return text("%s %s", task.call, verb);
            std::string kernel = &earlier == &current ? "" : " of " + plain_name(task.kernel->name);
            return thread_name(record.thread, task.grid, task.block_bits) + kernel + (record.is_async ? " asynchronously " : " ") + verb;
        };
        std::string first = deed(old, earlier), second = deed(mine, current);
        std::string kernel = &earlier == &current ? "in " + plain_name(current.kernel->name) + ", " : "";
        Explanation why = &earlier == &current ? within_kernel(old, mine, lacks_only_a_fence(old, access->lane)) : between_tasks(earlier, current);
        return {kernel + first + " " + byte_name(target) + ", and " + second + (is_harmless ? " the same value there" : " it"),
                why.reason, is_harmless ? "Let one thread write it" : why.remedy, {first, second}, is_harmless};
    });
}
