// Device memory, and the path that every access to it takes.
//
// A device address names a slot and an offset from its middle, so even an index that is far out
// still names its allocation. It lies in the half of the address space that a process cannot use:
// host code that follows one crashes, as it does beside a GPU.
#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "bounds.h"

constexpr u64 DEVICE_HALF = 0xffff800000000000ull;
constexpr u32 SLOT_SHIFT = 34, SLOTS = 1 << 13;

static Region device_regions[SLOTS];
static u64 regions_made;
std::vector<Region> host_regions;
std::vector<Observer*> access_observers;

bool is_device_address(u64 address) { return address >= DEVICE_HALF; }

Region* allocate(u64 size, bool on_host, const char* name) {
    static u32 slot;  // They are taken in turn, so that a freed one stays recognizable for long.
    if (size > DEVICE_MEMORY) return nullptr;
    u8* bytes = static_cast<u8*>(aligned_alloc(256, size / 256 * 256 + 256));
    if (!bytes) return nullptr;
    memset(bytes, POISON, std::min(size, POISONED_BYTES));
    if (on_host) return &host_regions.emplace_back(Region{++regions_made, u64(bytes), size, bytes, name, true});
    for (u32 tries = 0; tries < SLOTS; tries++) {
        Region& region = device_regions[++slot % SLOTS];
        if (region.bytes) continue;
        return &(region = {++regions_made, DEVICE_HALF | u64(slot % SLOTS) << SLOT_SHIFT | 1ull << (SLOT_SHIFT - 1), size, bytes, name});
    }
    unsupported_call("holding more than 8,192 allocations at once");
}

Region* register_host_memory(void* pointer, u64 size) {
    return &host_regions.emplace_back(Region{++regions_made, u64(pointer), size, static_cast<u8*>(pointer), "registered memory", true, true});
}

void release(Region& region) {
    if (!region.registered) free(region.bytes);
    if (region.on_host) host_regions.erase(host_regions.begin() + (&region - host_regions.data()));
    else region.bytes = nullptr, region.freed = true;
}

Region* region_near(u64 address) {
    if (is_device_address(address)) {
        Region& region = device_regions[address >> SLOT_SHIFT & (SLOTS - 1)];
        return region.base ? &region : nullptr;
    }
    for (Region& region : host_regions)
        if (address - region.base < region.size) return &region;
    for (Region& region : host_regions)
        if (address - region.base < region.size + 4096) return &region;
    return nullptr;
}

static inline Target in_global(u64 address) {
    Region* region = region_near(address);
    if (!region)
        return {address < 1 << 20 ? "through a null pointer" : "at an address that is not device memory; a host pointer must be copied over first"};
    if (region->freed) return {"in an allocation that was freed"};
    return {nullptr, region->bytes, s64(address - region->base), region->size, region->name, region};
}

static inline Target in_shared(const Lane& lane, u32 address) {
    u32 rank = address >> SHARED_RANK_SHIFT, slot = address >> SHARED_SLOT_SHIFT & 0xff;
    if (rank > grid.cluster_nctarank || slot >= module.shared_slots) return {"out of bounds, far from any shared array"};
    Block& block = rank ? lane.block->cluster->blocks[rank - 1] : *lane.block;
    if (!block.live) return {"in the shared memory of a block that has ended"};
    const Function& kernel = *running->kernel;
    Span span = slot ? kernel.shared[slot] : Span{kernel.shared_bytes, grid.dynamic_smem_size};
    return {nullptr, reinterpret_cast<u8*>(block.shared.data()) + span.offset, s64(address % (1 << SHARED_SLOT_SHIFT)) - SHARED_MARGIN,
            span.size, slot ? "a shared array" : "the dynamic shared memory"};
}

static inline Target in_local(const Lane& lane, u32 address) {
    Frame* frame = lane.frame;
    while (frame->caller && address < frame->local_base) frame = frame->caller;
    Span local = frame->function->local;
    return {nullptr, reinterpret_cast<u8*>(frame) + local.offset, s32(address - frame->local_base), local.size, "its local memory"};
}

static inline Target target_of(const Lane& lane, u64 address) {
    if (is_device_address(address)) return in_global(address);
    switch (WINDOW_OF(address + (1ull << 31))) {  // An index just below 0 borrows from the window's bits.
        case LOCAL_WINDOW: return in_local(lane, address);
        case PARAMETER_WINDOW: return {nullptr, const_cast<u8*>(grid.parameters), s32(address), running->parameters.size(), "the parameters"};
    }
    return WINDOW_OF(address) == SHARED_WINDOW ? in_shared(lane, address) : in_global(address);
}

// Finding the target again costs less than keeping it at hand in the runs that nobody observes.
[[gnu::noinline]] static u8* observed(u8* found, const Lane& lane, AccessKind kind, u64 address, u32 bytes, u32 alignment) {
    MemoryAccess access = {lane, kind, address, bytes, alignment, target_of(lane, address)};
    for (size_t index = access_observers.size(); index--;)
        if (!access_observers[index]->on_access(access)) access_observers.erase(access_observers.begin() + index);
    return found;
}

static inline u8* in_bounds(const Lane& lane, AccessKind kind, u64 address, u32 bytes, u32 alignment) {
    MemoryAccess access = {lane, kind, address, bytes, alignment, target_of(lane, address)};
    bounds_checker.on_access(access);
    return access.target.start + access.target.offset;
}

u8* checked_range(Thread* thread, u64 address, u32 bytes, AccessKind kind) {
    return observed(in_bounds(lane_of(thread), kind, address, bytes, 1), lane_of(thread), kind, address, bytes, 1);
}

[[gnu::flatten]] void* checked_access(Thread* thread, u64 address, u32 bytes, AccessKind kind) {
    u8* found = in_bounds(lane_of(thread), kind, address, bytes, bytes);
    if (kind != WRITE && address >> 56 != LOCAL_WINDOW >> 56) {
        thread->watched = reinterpret_cast<u64*>(u64(found) & ~7ull);
        thread->seen = *thread->watched;
    }
    return access_observers.empty() ? found : observed(found, lane_of(thread), kind, address, bytes, bytes);
}

void fence(Thread* thread, u32 site) { NOTIFY(on_fence(lane_of(thread), module.sites[site])); }

u32 shared_in_block(Thread* thread, u32 address, u32 rank) {
    if (rank >= grid.cluster_nctarank)
        fault(lane_of(thread), "memory", text("maps the shared memory of block %u in a cluster of %u", rank, grid.cluster_nctarank));
    return address % (1 << SHARED_RANK_SHIFT) | (rank + 1) << SHARED_RANK_SHIFT;
}
