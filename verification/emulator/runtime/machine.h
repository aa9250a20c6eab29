// The emulated device, as the runtime's parts see it.
#pragma once

#include <functional>
#include <list>
#include <string>
#include <vector>

#include "findings.h"
#include "observer.h"
#include "vector_clock.h"

// It has few multiprocessors, so that grids sized to fill it stay quick to run. Yet as many blocks
// as on an H100 may wait for each other.
constexpr u32 MULTIPROCESSORS = 4, H100_MULTIPROCESSORS = 132;
inline u32 reported_multiprocessors = MULTIPROCESSORS;  // For a profile, those of the real GPU.
constexpr u32 THREADS_PER_SM = 2048, BLOCKS_PER_SM = 32, REGISTERS_PER_SM = 65536;
constexpr u32 SHARED_PER_SM = 228 << 10, SHARED_PER_BLOCK = 48 << 10, SHARED_BY_OPT_IN = 227 << 10;
constexpr u64 DEVICE_MEMORY = 4ull << 30, H100_MEMORY = 80ull << 30;
inline u8 poison = 0xcd;                  // Unless a module checks, it fills memory that nobody has written,
constexpr u64 POISONED_BYTES = 16 << 20;  // as far as this into an allocation.
// The host's writes cannot be seen, so in memory that it shares this word counts as unwritten.
constexpr u64 UNWRITTEN_BY_HOST = 0x7ffa11c47fb10c5dull;

#define EACH_LANE(lane, mask) for (u32 rest_ = mask, lane; rest_ && (lane = __builtin_ctz(rest_), true); rest_ &= rest_ - 1)

struct AccessHistory;
struct Cluster;

// An allocation. Its `id` is never used again, though its address may be.
struct Region {
    u64 id, base, size;
    u8 *bytes, *written;
    const char* name;
    bool on_host, registered, managed, freed;
    bool is_owned;  // The program must free it.
    bool of_graph;  // It stays for the graph's next launch.
    Where made_at, freed_at;
    AccessHistory* history;
    bool is_tensor;
};

// The object that an address points into, or is nearest to.
struct Target {
    const char* invalid;  // If there is none, why not.
    u8 *start, *written;
    s64 offset;
    u64 size;
    const char* name;  // Only in a thread's private memory.
    Region* region;  // Only in global memory.
    Block* block;    // Only in shared memory,
    u32 address;     // as is its address within that block.

    // Without this, g++ clears and copies the whole of it, which takes longer than the access.
    [[gnu::always_inline]] Target(const char* invalid = nullptr, u8* start = nullptr, u8* written = nullptr, s64 offset = 0, u64 size = 0,
                                  const char* name = nullptr, Region* region = nullptr, Block* block = nullptr, u32 address = 0)
        : invalid(invalid), start(start), written(written), offset(offset), size(size), name(name), region(region), block(block), address(address) {}

    View view() const { return {start + offset, written ? written + offset : nullptr}; }
};

// One asynchronous instruction that has not completed. A piece with no target only reads.
struct AsyncOperation {
    struct Piece { Target to, from; u32 bytes, source_bytes; };
    Lane* lane;
    u32 site;
    GroupKind kind;
    u32 group;
    std::vector<Piece> pieces;
    u64* mbarrier;
    u32 bytes, arrivals;  // What the mbarrier is told at its end.
    u64 number;
    bool has_landed;
};

// What cuTensorMapEncodeTiled puts into a CUtensorMap.
struct TensorMap {
    static constexpr u32 MARK = 0x544d4150;
    u64 address, sizes[5], strides[4];
    u32 mark;
    u16 box[5];
    u8 steps[5], rank, element_bytes, swizzle_bytes;
};

// What has happened before a thread, or before all threads of a group. The arrays have an entry for
// the block, the cluster and the device.
struct Order {
    VectorClock known;
    VectorClock fenced[3];    // What its next strong write releases.
    VectorClock observed[3];  // What its next fence acquires.
};

struct GroupOrder : Order {
    u32 synced;    // The time of its last barrier.
    u32 read_key;  // See `CachedWord`.
};

// What only few threads need.
struct LaneDetails {
    Lane* lane;
    Order order;
    std::vector<AsyncOperation> in_flight;
    u32 groups[3];  // How many of each kind it has committed.
    u32 bad_accesses, failed_waits;
    u64 failed_at;
    // Where it last got an undefined value.
    struct { Where place; Kind kind; Target target; u32 source_lane; } origin;
};

enum class State : u8 { RUNNABLE, PARKED, AT_WARP, AT_ACTIVE_MASK, AT_BLOCK, AT_CLUSTER, AT_WARP_GROUP, ENDED };

struct alignas(64) Lane : Thread {
    Warp* warp;
    Block* block;
    State state;
    bool vote;
    bool is_steered;  // An undefined value has decided one of its branches or addresses.
    bool has_unknown_address;
    u32 id;  // Within the launch. Those of a warp, and of a block, share their high bits.
    u32 depth, cluster_phase;
    u64 last_step, idle_since, last_iteration, stuck_at;
    struct { WarpOperation operation; u32 mask, lane, bounds; s64 value; } request;
    LaneDetails* details;
};

struct Warp {
    Lane* lanes;
    u32 live, runnable, at_warp, at_active_mask, arrived[16];
    u32 index;    // In the list of those that can run.
    u32 starved;  // For how many steps some lanes have waited for the others.
    GroupOrder order;
    u32 met_at, met_lanes;  // The time and lanes of its last shuffle or vote.
};

struct Block : Position {
    u8* shared;  // Where a module checks, its written bits follow after `shared_stride` bytes.
    GroupOrder order;
    Cluster* cluster;
    std::vector<Lane> lanes;
    std::vector<Warp> warps;
    std::list<LaneDetails> details;
    std::vector<u64> frames, shared_words;
    u32 live, busy_barriers, barrier_threads[16];
    u32 started;
    bool is_steered;
    AccessHistory* history;
};

// Blocks come and go by clusters. In a launch without any, each block is its own.
struct Cluster {
    std::vector<Block> blocks;
    std::vector<AsyncOperation> signalling;  // Those that end at an mbarrier.
    u32 live, arrived, phase = 1;
};

struct Launch {
    const Function* kernel;
    Grid grid;
    std::vector<u8> parameters;
    bool cooperative;
};

// A piece of work in a stream or a graph. The tasks of one chain follow each other.
struct Task {
    const char* call;
    u32 stack, stream;
    bool in_graph;
    u32 chain, number;
    VectorClock follows;  // By chain. It includes the task itself.
};

struct Transfer { u64 offset, width, rows, pitch; bool writes; };

// The shared addresses of one slot.
struct SharedWindow { u32 first, size, offset; };

struct MemoryAccess {
    enum Agent : u8 { THREAD, ASYNC, MBARRIER };
    Lane& lane;
    AccessKind kind;
    u64 address;
    u32 bytes, alignment;
    const Target& target;
    Agent by;
    const u8* value;  // What a write will store, if that is known.
    mutable u32 key;  // Under which a shared read may be cached. The race detector can narrow it, or make it 0.

    const Site& site() const { return module.sites[lane.site]; }
};

inline Lane& lane_of(Thread* thread) { return *static_cast<Lane*>(thread); }
inline u32 volume(Triple size) { return size.x * size.y * size.z; }
inline u32 written_offset(const Function& function) { return (function.local.size + 15) / 16 * 16; }
inline bool depends_on_data(const Lane& lane) { return lane.is_steered || (lane.syncs && lane.block->is_steered); }
inline bool is_device_address(u64 address) { return address >= 0xffff800000000000ull; }

inline void forget_cached(const Target& target, u32 bytes) {
    for (u32 word = target.address / 4; target.block && target.written && 4 * word < target.address + bytes; word++) cached_words[word].key = 0;
}

// blocks.cpp
extern const Launch* running;
extern const Function* running_kernel;
extern std::vector<Cluster*> resident_clusters;
extern u64 launches, started_clusters;
extern u32 block_bits, shared_stride, read_keys;
extern SharedWindow shared_windows[];
u32 blocks_per_multiprocessor(const Function& kernel, u32 threads, u32 dynamic_shared);
Triple unflattened(u64 index, Triple size);
Position block_at(u64 number, const Grid&);
void begin_grid(const Launch&);
bool admit_cluster();
void retire_clusters();
// If an observer fills this, only those clusters run. It counts from the start of the launch.
extern std::vector<u64> sampled_clusters;
// Undefined values then stand for data that is not known, and what follows from them is no fault.
inline bool values_are_unknown;
inline bool is_profiling;
void abandon_clusters();
LaneDetails& details_of(Lane&);

// scheduler.cpp
extern u64 steps, random_state;
void seed_random(u64 seed);
u32 random_below(u32 limit);
void run_grid(const Launch&);
void abandon_grid();  // For a harness that goes on after `fail_call`.
void charge(u64 count);
void suspend(Lane&, State);
void wake(Lane&);

// spinning.cpp
void poll_parked();
bool wake_parked();
void forget_parked();
bool is_idling();

// barriers.cpp and collectives.cpp
void leave_barriers(Lane&);
void leave_warp(Lane&);
void release_active_lanes(Warp&);
bool release_incomplete_collective();

// allocations.cpp
extern std::vector<Region*> host_regions;
Region* register_host_memory(void* pointer, u64 size);
Region* allocate(u64 size, bool on_host, const char* name = nullptr);
Region* allocate_zeros(u64 size, bool on_host, const char* name);
void release(Region&, Where);
Region* region_near(u64 address);
extern Region* (*tensor_near)(u64 address);  // Set by a harness whose host code has tensors.
void report_leaks();

// memory.cpp
extern std::vector<Observer*> access_observers;
// After a fault, its `start` is null.
Target checked_target(Lane&, AccessKind, u64 address, u32 bytes, u32 alignment, MemoryAccess::Agent = MemoryAccess::THREAD, const u8* value = nullptr);

// definedness.cpp
View read_bytes(Lane&, u64 address, u32 bytes);
void write_bytes(Lane&, u64 address, u32 bytes, const void* values, const void* undefined);
void check_stored(Lane&, const Target&, const u8* written, u32 bytes);

// copies.cpp and mbarriers.cpp
constexpr u64 NOWHERE = ~0ull;
u64* mbarrier_at(Lane&, u64 address, AccessKind);
void add_piece(AsyncOperation&, u64 to, u64 from, u32 bytes, u32 source_bytes, u32 alignment);
void start(AsyncOperation, u64 mbarrier);
void for_each_receiver(Lane&, u32 blocks, u64 shared, u64 mbarrier, const std::function<void(AsyncOperation&, u64 shared)>& plan);
void complete_copies_before(Lane&, u64 number);
void complete(AsyncOperation&, Lane& finisher);
void complete_groups(Lane&, GroupKind, u32 left, Lane& finisher);
const u8* value_in_flight(Lane&, const u8* bytes);

// matrices.cpp and warp_groups.cpp
void run_matrix_operation(Warp&, u32 lanes);
void arrive_at_warp_group(Warp&);

// faults.cpp
struct FailedAllocation { const char* call; u64 size; Where place; };
extern FailedAllocation failed_allocation;
extern int sticky_error;
Where place_of(const Lane&);
u32 own_site(const Lane&);
std::string thread_name(u32 id, const Grid&, u32 block_bits);
const SharedVariable* shared_variable_at(u64 offset);
std::string name_of(const Target&);
std::string byte_name(Target);
std::string failed_allocation_hint();
// Where a module checks, this adds a finding and returns. Otherwise it ends the call.
void fault(Lane&, Kind, const std::string& what, const std::string& reason = "");
[[noreturn]] void fatal_fault(Lane&, Kind, const std::string& what);
[[noreturn]] void deadlock();
[[noreturn]] void out_of_budget();

// api_streams.cpp
extern const Task* current_task;
extern VectorClock known_to_host;
extern bool host_is_waiting;
bool has_concurrent_work();
