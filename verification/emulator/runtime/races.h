// The race detector: happens-before, as PTX's memory model defines it.
//
// Kernels run one at a time, so one counter serves as every thread's clock. An access is recorded
// with its thread and the time. Whatever releases accesses covers the time so far, and advances it.
#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "machine.h"

constexpr u32 IN_FLIGHT = ~0u;  // The time of an asynchronous access, until it is waited for.

struct Record {
    u32 thread, time;
    u32 site : 24, kind : 2, scope : 3, is_async : 1;
    u32 needs_lockstep : 1;  // A volatile access that is no part of a flag's protocol.
};

struct PastTask : Task {
    u32 started;
    const Function* kernel;
    Grid grid;
    u32 block_bits;
};

struct Location {
    const void* bytes;
    u64 domain;
    bool operator==(const Location& other) const { return bytes == other.bytes && domain == other.domain; }
    size_t operator()(const Location& key) const { return u64(key.bytes) * 0x9e3779b97f4a7c15ull + key.domain; }
};

struct RaceDetector final : Observer {
    using Observer::Observer;

    u32 now = 1, task_started;
    u32 settled;  // All that is older than this has happened before the running task.
    std::deque<PastTask> tasks;

    // ordering.cpp
    void on_task(const Task&) override;
    void on_launch(const Launch&, const std::vector<Region*>&) override;
    void on_block(Block&) override;
    void on_fence(Lane&, const Site&) override;
    void on_warp_operation(Warp&, u32 lanes, bool is_barrier) override;
    void on_block_barrier(Block&, const void* barrier, u32 waiting_warps) override;
    void on_barrier_init(const void* barrier) override;
    void on_arrival(Lane&, const void* barrier, bool releases) override;
    void on_phase_end(const void* barrier) override;
    void on_passing(Lane&, const void* barrier) override;
    const PastTask& task_at(u32 time) const;
    bool is_task_ordered(u32 time) const;
    bool is_ordered(const Record&, const Lane&) const;
    bool is_known(const Record&, const Lane&) const;
    bool is_morally_strong(const Record& old, const Record& mine) const;
    bool lacks_only_a_fence(const Record&, const Lane&) const;
    void acquire(const MemoryAccess&, Scope);
    void release(const MemoryAccess&, Scope);
    u32 tick();

    // races.cpp
    bool on_access(const MemoryAccess&) override;
    void on_async_end(Lane& issuer, const Target&, u32 bytes, Lane& finisher) override;
    void on_transfer(Region&, const Transfer&) override;
    void on_release(Region&) override;
    void on_end() override { report_findings(); }
    bool is_superseded(const MemoryAccess&, const Record& mine, const Record& old, u32 floor);
    bool check_unordered(const MemoryAccess&, Record mine, const Record& old);
    void check_transfers(const MemoryAccess&, Record mine);
    void check(const MemoryAccess&, AccessKind, Scope, bool is_async);
    void check_any(const MemoryAccess&);

    // race_messages.cpp. A record with no thread stands for a whole task.
    void report(const Record& old, const Record& mine, Target, const MemoryAccess*);

private:
    struct Phases { VectorClock arriving, completed; };
    std::map<u32, std::vector<const PastTask*>> unsynchronized_tasks;  // By chain.
    std::unordered_map<const void*, Phases> barriers;
    std::unordered_map<Location, VectorClock, Location> released;
    std::unordered_map<const void*, const PastTask*> releasing_tasks;
    std::unordered_map<Location, Record, Location> observations;  // A block's last strong read of a flag.
    VectorClock task_follows;

    VectorClock snapshot(Lane&);
};

constexpr u32 NO_THREAD = ~0u;

inline u32 RaceDetector::tick() {
    if (now == IN_FLIGHT - 1) unsupported_call("more than 4 billion synchronizations");
    return now++;
}

[[gnu::always_inline]] inline bool RaceDetector::is_ordered(const Record& old, const Lane& lane) const {
    if (old.time < task_started) return old.time < settled || is_task_ordered(old.time);
    u32 apart = old.thread ^ lane.id;
    const Warp& warp = *lane.warp;
    if (!apart) return old.time != IN_FLIGHT;
    if (!(apart >> block_bits) && old.time <= lane.block->order.synced) return true;
    if (apart < 32 && old.time <= warp.order.synced) return true;
    // A shuffle orders no memory, but a lane that joins one has finished its reads.
    if (apart < 32 && old.kind == READ && old.time <= warp.met_at && warp.met_lanes >> old.thread % 32 & warp.met_lanes >> lane.laneid & 1) return true;
    return (lane.details || lane.block->order.known || warp.order.known) && is_known(old, lane);
}
