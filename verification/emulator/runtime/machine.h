// The emulated device, as the runtime's parts see it.
#pragma once

#include <string>
#include <vector>

#include "device.h"
#include "observer.h"

// It has few multiprocessors, so that grids sized to fill it stay quick to run. Yet as many blocks
// as on an H100 may wait for each other.
constexpr u32 MULTIPROCESSORS = 4, H100_MULTIPROCESSORS = 132;
constexpr u32 THREADS_PER_SM = 2048, BLOCKS_PER_SM = 32, REGISTERS_PER_SM = 65536;
constexpr u32 SHARED_PER_SM = 228 << 10, SHARED_PER_BLOCK = 48 << 10, SHARED_BY_OPT_IN = 227 << 10;
constexpr u64 DEVICE_MEMORY = 4ull << 30;
constexpr u8 POISON = 0xcd;  // Fills memory that nobody has written,
constexpr u64 POISONED_BYTES = 16 << 20;  // as far as this into an allocation.

#define EACH_LANE(lane, mask) for (u32 rest_ = mask, lane; rest_ && (lane = __builtin_ctz(rest_), true); rest_ &= rest_ - 1)

struct Cluster;

enum class State : u8 { RUNNABLE, PARKED, AT_WARP, AT_ACTIVE_MASK, AT_BLOCK, AT_CLUSTER, ENDED };

struct alignas(64) Lane : Thread {
    Warp* warp;
    Block* block;
    State state;
    bool vote;
    u32 depth, cluster_phase;
    u64 last_step, idle_since, last_iteration, stuck_at;
    struct { WarpOperation operation; u32 mask, lane, bounds; s64 value; } request;
};

struct Warp {
    Lane* lanes;
    u32 live, runnable, at_warp, at_active_mask, arrived[16];
    u32 index;    // In the list of those that can run.
    u32 starved;  // For how many steps some lanes have waited for the others.
};

struct Block : Position {
    Cluster* cluster;
    std::vector<Lane> lanes;
    std::vector<Warp> warps;
    std::vector<u64> frames, shared;
    u32 live, busy_barriers, barrier_threads[16];
};

struct BulkCopy { u8* to; const u8* from; u32 bytes; u64* mbarrier; };

// Blocks come and go by clusters. In a launch without any, each block is its own.
struct Cluster {
    std::vector<Block> blocks;
    std::vector<BulkCopy> copies;
    u32 live, arrived, phase = 1;
};

struct Launch {
    const Function* kernel;
    Grid grid;
    std::vector<u8> parameters;
    bool cooperative;
};

// An allocation. Its `id` is never used again, though its address may be.
struct Region {
    u64 id, base, size;
    u8* bytes;
    const char* name;
    bool on_host, registered, freed;
};

// The object that an address points into, or is nearest to.
struct Target {
    const char* invalid;  // If there is none, why not.
    u8* start;
    s64 offset;
    u64 size;
    const char* name;
    const Region* region;  // Only in global memory.
};

struct MemoryAccess {
    const Lane& lane;
    AccessKind kind;
    u64 address;
    u32 bytes, alignment;
    Target target;

    const Site& site() const { return module.sites[lane.site]; }
};

inline Lane& lane_of(Thread* thread) { return *static_cast<Lane*>(thread); }
inline u32 volume(Triple size) { return size.x * size.y * size.z; }

// blocks.cpp
extern const Launch* running;
extern std::vector<Cluster*> resident_clusters;
u32 blocks_per_multiprocessor(const Function& kernel, u32 threads, u32 dynamic_shared);
void begin_grid(const Launch&);
bool admit_cluster();
void retire_clusters();

// scheduler.cpp
extern u64 steps;
void seed_random(u64 seed);
u32 random_below(u32 limit);
void run_grid(const Launch&);
void charge(u64 count);
void suspend(Lane&, State);
void wake(Lane&);

// spinning.cpp
void poll_parked();
bool wake_parked();
bool is_idling();

// synchronization.cpp
void leave_barriers(Lane&);
void leave_warp(Lane&);
void release_active_lanes(Warp&);

// memory.cpp
extern std::vector<Region> host_regions;
extern std::vector<Observer*> access_observers;
Region* register_host_memory(void* pointer, u64 size);
Region* allocate(u64 size, bool on_host, const char* name = nullptr);
void release(Region&);
Region* region_near(u64 address);
bool is_device_address(u64 address);
u8* checked_range(Thread*, u64 address, u32 bytes, AccessKind);

// faults.cpp
std::string text(const char* format, ...) __attribute__((format(printf, 1, 2)));
[[noreturn]] void fault(const Lane&, const char* kind, const std::string& what);
[[noreturn]] void deadlock();
[[noreturn]] void out_of_budget();
