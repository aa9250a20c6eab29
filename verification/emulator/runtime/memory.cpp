// Device memory, and the check on every access to it.
//
// A device address names a slot and an offset from its middle, so even an index that is far out
// still names its allocation. It lies in the half of the address space that a process cannot use:
// host code that follows one crashes, as it does beside a GPU.
#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "machine.h"

constexpr u64 DEVICE_HALF = 0xffff800000000000ull;
constexpr u32 SLOT_SHIFT = 34, SLOTS = 1 << 13;

static Region device_regions[SLOTS];
std::vector<Region> host_regions;

bool is_device_address(u64 address) { return address >= DEVICE_HALF; }

Region* allocate(u64 size, bool on_host, const char* name) {
    static u32 slot;  // They are taken in turn, so that a freed one stays recognizable for long.
    if (size > DEVICE_MEMORY) return nullptr;
    u8* bytes = static_cast<u8*>(aligned_alloc(256, size / 256 * 256 + 256));
    if (!bytes) return nullptr;
    memset(bytes, POISON, std::min(size, POISONED_BYTES));
    if (on_host) return &host_regions.emplace_back(Region{u64(bytes), size, bytes, name, false, true, true});
    for (u32 tries = 0; tries < SLOTS; tries++) {
        Region& region = device_regions[++slot % SLOTS];
        if (region.bytes) continue;
        return &(region = {DEVICE_HALF | u64(slot % SLOTS) << SLOT_SHIFT | 1ull << (SLOT_SHIFT - 1), size, bytes, name});
    }
    unsupported_call("holding more than 8,192 allocations at once");
}

void release(Region& region) {
    if (!region.borrowed) free(region.bytes);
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

[[noreturn, gnu::cold, gnu::noinline]] static void refuse(Lane& lane, u32 bytes, Access access, const char* where) {
    const char* verb = access == READ ? "reads" : access == WRITE ? "writes" : "atomically updates";
    fault(lane, "memory", text("%s %u bytes %s", verb, bytes, where));
}

[[noreturn, gnu::cold, gnu::noinline]] static void overrun(Lane& lane, u32 bytes, Access access, s64 offset, u64 size, const char* what) {
    bool is_poison = offset / bytes == s32(POISON * 0x01010101u);
    refuse(lane, bytes, access, text("out of bounds, at offset %ld of %s of %lu bytes%s", offset, what, size,
                                     is_poison ? "; the index was read from memory that nobody wrote" : "").c_str());
}

static inline u8* within(Lane& lane, u8* start, s64 offset, u64 size, u32 bytes, Access access, const char* what) {
    if (offset < 0 || u64(offset) + bytes > size) overrun(lane, bytes, access, offset, size, what);
    return start + offset;
}

static inline u8* in_global(Lane& lane, u64 address, u32 bytes, Access access) {
    Region* region = region_near(address);
    if (!region)
        refuse(lane, bytes, access, address < 1 << 20 ? "through a null pointer"
               : "at an address that is not device memory; a host pointer must be copied over first");
    if (region->freed) refuse(lane, bytes, access, "in an allocation that was freed");
    if (region->holds_input && access != WRITE) current_call->read_input = true;
    if (current_call->counts) count_access(address, bytes, access);
    return within(lane, region->bytes, address - region->base, region->size, bytes, access, region->name ?: "an allocation");
}

static inline u8* in_shared(Lane& lane, u32 address, u32 bytes, Access access) {
    u32 rank = address >> SHARED_RANK_SHIFT, slot = address >> SHARED_SLOT_SHIFT & 0xff;
    if (rank > grid.cluster_nctarank || slot >= module.shared_slots)
        refuse(lane, bytes, access, "out of bounds, far from any shared array");
    Block& block = rank ? lane.block->cluster->blocks[rank - 1] : *lane.block;
    if (!block.live) refuse(lane, bytes, access, "in the shared memory of a block that has ended");
    const Function& kernel = *running->kernel;
    Span span = slot ? kernel.shared[slot] : Span{kernel.shared_bytes, grid.dynamic_smem_size};
    s64 offset = s64(address % (1 << SHARED_SLOT_SHIFT)) - SHARED_MARGIN;
    return within(lane, reinterpret_cast<u8*>(block.shared.data()) + span.offset, offset, span.size, bytes, access,
                  slot ? "a shared array" : "the dynamic shared memory");
}

static u8* in_local(Lane& lane, u32 address, u32 bytes, Access access) {
    Frame* frame = lane.frame;
    while (frame->caller && address < frame->local_base) frame = frame->caller;
    Span local = frame->function->local;
    return within(lane, reinterpret_cast<u8*>(frame) + local.offset, s32(address - frame->local_base), local.size,
                  bytes, access, "its local memory");
}

u8* reach_range(Thread* thread, u64 address, u32 bytes, Access access) {
    Lane& lane = lane_of(thread);
    if (is_device_address(address)) return in_global(lane, address, bytes, access);
    switch (WINDOW_OF(address + (1ull << 31))) {  // An index just below 0 borrows from the window's bits.
        case LOCAL_WINDOW: return in_local(lane, address, bytes, access);
        case PARAMETER_WINDOW:
            return within(lane, const_cast<u8*>(grid.parameters), s32(address), running->parameters.size(), bytes, access, "the parameters");
    }
    if (WINDOW_OF(address) == SHARED_WINDOW) return in_shared(lane, address, bytes, access);
    return in_global(lane, address, bytes, access);
}

[[gnu::flatten]] void* reach(Thread* thread, u64 address, u32 bytes, Access access) {
    u8* found = reach_range(thread, address, bytes, access);
    if (address & (bytes - 1)) refuse(lane_of(thread), bytes, access, "at a misaligned address");
    if (access != WRITE && address >> 56 != LOCAL_WINDOW >> 56) {
        thread->watched = reinterpret_cast<u64*>(u64(found) & ~7ull);
        thread->seen = *thread->watched;
    }
    return found;
}

u32 shared_in_block(Thread* thread, u32 address, u32 rank) {
    if (rank >= grid.cluster_nctarank)
        fault(lane_of(thread), "memory", text("maps the shared memory of block %u in a cluster of %u", rank, grid.cluster_nctarank));
    return address % (1 << SHARED_RANK_SHIFT) | (rank + 1) << SHARED_RANK_SHIFT;
}
