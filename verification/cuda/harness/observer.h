// An observer is told what a call does, and hands what it saw to `add_report`. A static instance makes
// itself known by name, and is attached to the calls that name it.
#pragma once

#include <cstring>
#include <vector>

#include "call.h"

// The emulator's machine.h defines these.
struct Block;
struct Cluster;
struct Lane;
struct Launch;
struct MemoryAccess;
struct Region;
struct Site;
struct Target;
struct Task;
struct Transfer;
struct Warp;

struct Observer {
    static inline std::vector<Observer*> known, attached;
    const char* name;
    explicit Observer(const char* name) : name(name) { known.push_back(this); }

    // On a GPU and on the emulator.
    virtual void on_begin(const char* settings) {}
    virtual void on_end() {}
    virtual bool allows_launch() { return true; }                                 // If not, it does nothing.
    virtual bool allows_upload(const void* from, uint64_t bytes) { return true; }  // If not, zeros arrive.

    // Only on the emulator, at the time when the work runs. Plain host memory has no region.
    virtual void on_allocation(const Region* made) {}  // By host code. It may have failed.
    virtual void on_release(Region&) {}
    virtual void on_task(const Task&) {}  // A launch, copy, fill or host function begins.
    virtual void on_copy(const Region* target, const Region* source, const void* from, uint64_t bytes) {}
    virtual void on_fill(const Region* target, uint64_t bytes) {}
    virtual void on_transfer(Region&, const Transfer&) {}  // The bytes that a task reads or writes at once.
    virtual void on_launch(const Launch&, const std::vector<Region*>& host_regions) {}
    virtual void on_launch_end() {}
    virtual void on_block(Block&) {}
    virtual void on_cluster_end(Cluster&) {}
    // Returns whether to be told of this call's later accesses, which slows it down.
    virtual bool on_access(const MemoryAccess&) { return false; }
    virtual void on_async_end(Lane& issuer, const Target&, uint32_t bytes, Lane& finisher) {}
    virtual void on_fence(Lane&, const Site&) {}
    virtual void on_warp_step(const Warp&, uint64_t instructions) {}  // In lockstep.
    virtual void on_warp_operation(Warp&, uint32_t lanes, bool is_barrier) {}
    virtual void on_block_barrier(Block&, const void* barrier, uint32_t waiting_warps) {}

    // At a barrier where arriving and waiting are separate steps. It is known by an address.
    virtual void on_barrier_init(const void* barrier) {}
    virtual void on_arrival(Lane&, const void* barrier, bool releases) {}
    virtual void on_phase_end(const void* barrier) {}
    virtual void on_passing(Lane&, const void* barrier) {}
};

#define NOTIFY(hook) for (Observer* observer : Observer::attached) observer->hook
#define ALL_AGREE(hook) ({ bool agreed = true; for (Observer* observer : Observer::attached) agreed &= observer->hook; agreed; })

inline void attach_observers() {
    Observer::attached.clear();
    for (const char* line = current_call->observers; (line = strchr(line, '\n'));) {
        size_t length = strcspn(++line, ":"), before = Observer::attached.size();
        for (Observer* each : Observer::known)
            if (strlen(each->name) == length && !strncmp(each->name, line, length))
                Observer::attached.emplace_back(each)->on_begin(line + length + 1);
        if (Observer::attached.size() == before) fail_call("unsupported", "", 0, "there is no observer %.*s", int(length), line);
    }
}
