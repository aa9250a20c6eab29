// Accesses that are checked for their bounds, and told to the observers.
#include "targets.h"

std::vector<Observer*> access_observers;

Target checked_target(Lane& lane, AccessKind kind, u64 address, u32 bytes, u32 alignment, MemoryAccess::Agent by, const u8* value) {
    Target target = target_of(lane, address);
    MemoryAccess access = {lane, kind, address, bytes, alignment, target, by, value, 0};
    if (!bounds_checker.on_access(access)) return {};
    if (kind != READ) forget_cached(target, bytes);
    return tell_observers(access), target;
}

// Finding the target again costs less than keeping it at hand in the runs that nobody observes.
[[gnu::noinline]] static void* observed(Lane& lane, AccessKind kind, u64 address, u32 bytes) {
    return checked_target(lane, kind, address, bytes, bytes).view().bytes;
}

[[gnu::flatten]] void* checked_access(Thread* thread, u64 address, u32 bytes, AccessKind kind) {
    Target target = target_of(lane_of(thread), address);
    if (!BoundsChecker::is_sound(target, address, bytes, bytes)) return observed(lane_of(thread), kind, address, bytes);
    u8* found = target.start + target.offset;
    if (kind != WRITE && address >> 56 != LOCAL_WINDOW >> 56) watch(thread, found);
    return access_observers.empty() ? found : observed(lane_of(thread), kind, address, bytes);
}

void fence(Thread* thread, u32 site) { NOTIFY(on_fence(lane_of(thread), module.sites[site])); }

u32 shared_in_block(Thread* thread, u32 address, u32 rank) {
    if (rank >= grid.cluster_nctarank)
        fault(lane_of(thread), OUT_OF_BOUNDS, text("maps the shared memory of block %u in a cluster of %u", rank, grid.cluster_nctarank));
    return address % (1 << SHARED_RANK_SHIFT) | (rank + 1) << SHARED_RANK_SHIFT;
}
