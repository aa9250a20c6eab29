// Finds the object that an address points into. Every access passes through here.
#pragma once

#include "bounds.h"

[[gnu::always_inline]] static inline Target in_global(u64 address) {
    Region* region = region_near(address);
    if (!region) {
        bool is_near_null = address + (1 << 20) < (failed_allocation.size ? 1ull << 36 : 2 << 20);
        return {is_near_null ? THROUGH_NULL : "at an address that is not device memory; a host pointer must be copied over first"};
    }
    return {region->freed ? WAS_FREED : nullptr, region->bytes, region->written, s64(address - region->base), region->size, nullptr, region};
}

[[gnu::always_inline]] static inline Target in_shared(const Lane& lane, u32 address) {
    u32 rank = address >> SHARED_RANK_SHIFT, own = address % (1 << SHARED_RANK_SHIFT);
    const SharedWindow& window = shared_windows[own >> SHARED_SLOT_SHIFT];
    if (rank > grid.cluster_nctarank || !window.first) return {"out of bounds, far from any shared array"};
    Block& block = rank ? lane.block->cluster->blocks[rank - 1] : *lane.block;
    if (!block.live) return {"in the shared memory of a block that has ended"};
    u8* start = block.shared + window.offset;
    return {nullptr, start, module.checks ? start + shared_stride : nullptr, s64(own) - window.first, window.size, nullptr, nullptr, &block, own};
}

[[gnu::always_inline]] static inline Target in_local(const Lane& lane, u32 address) {
    Frame* frame = lane.frame;
    while (frame->caller && address < frame->local_base) frame = frame->caller;
    const Function& function = *frame->function;
    u8* start = reinterpret_cast<u8*>(frame) + function.local.offset;
    return {nullptr, start, module.checks ? start + written_offset(function) : nullptr, s32(address - frame->local_base), function.local.size, "its local memory"};
}

[[gnu::always_inline]] static inline Target target_of(const Lane& lane, u64 address) {
    if (WINDOW_OF(address) == SHARED_WINDOW) return in_shared(lane, address);
    if (is_device_address(address)) return in_global(address);
    switch (WINDOW_OF(address + (1ull << 31))) {  // An index just below 0 borrows from the window's bits.
        case LOCAL_WINDOW: return in_local(lane, address);
        case PARAMETER_WINDOW: return {nullptr, const_cast<u8*>(grid.parameters), nullptr, s32(address), running->parameters.size(), "the parameters"};
    }
    return in_global(address);
}

static inline void tell_observers(const MemoryAccess& access) {
    for (size_t index = access_observers.size(); index--;)
        if (!access_observers[index]->on_access(access)) access_observers.erase(access_observers.begin() + index);
}

// A thread that spins is woken when this word changes.
static inline void watch(Thread* thread, const u8* bytes) {
    thread->watched = reinterpret_cast<u64*>(u64(bytes) & ~7ull);
    thread->seen = *thread->watched;
}
