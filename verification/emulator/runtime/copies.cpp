// Asynchronous copies into shared memory, and the mbarriers that they signal.
#include <cstring>

#include "machine.h"

struct Mbarrier {
    u64 phase : 1, expected : 20, pending : 20;
    s64 bytes : 23;
};

static u64* mbarrier_at(Thread* thread, u64 address, AccessKind access) {
    return static_cast<u64*>(checked_access(thread, address, sizeof(u64), access));
}

// Returns the phase that the update belongs to.
static u64 update(Thread* thread, u64* word, u32 arrivals, s32 bytes) {
    auto& barrier = *reinterpret_cast<Mbarrier*>(word);
    u64 phase = barrier.phase;
    if (*word == POISON * 0x0101010101010101ull) fault(lane_of(thread), "instruction", "uses an mbarrier that nobody has initialized");
    if (arrivals > barrier.pending) fault(lane_of(thread), "instruction", "arrives at an mbarrier that expects nobody");
    barrier.pending -= arrivals, barrier.bytes += bytes;
    if (!barrier.pending && !barrier.bytes) barrier.phase = !phase, barrier.pending = barrier.expected;
    thread->effects++, progress++;
    return phase;
}

void mbarrier_init(Thread* thread, u64 address, u32 count) {
    *reinterpret_cast<Mbarrier*>(mbarrier_at(thread, address, WRITE)) = {0, count, count, 0};
    thread->effects++, progress++;
}

u64 mbarrier_update(Thread* thread, u64 address, u32 arrivals, s32 expected_bytes) {
    return update(thread, mbarrier_at(thread, address, ATOMIC), arrivals, expected_bytes);
}

// Bulk copies land as late as they may, so a kernel that does not wait for one reads stale data.
bool mbarrier_passed(Thread* thread, u64 address, u32 parity) {
    u64* word = mbarrier_at(thread, address, READ);
    auto& copies = lane_of(thread).block->cluster->copies;
    for (size_t index = copies.size(); index--;) {
        BulkCopy copy = copies[index];
        if (copy.mbarrier != word) continue;
        copies.erase(copies.begin() + index);
        memcpy(copy.to, copy.from, copy.bytes);
        update(thread, word, 0, -s32(copy.bytes));
    }
    return reinterpret_cast<Mbarrier*>(word)->phase != parity % 2;
}

void copy_bulk(Thread* thread, u64 to, u64 from, u32 bytes, u64 mbarrier) {
    if ((to | from | bytes) % 16)
        fault(lane_of(thread), "memory", "starts a bulk copy whose addresses or size are no multiples of 16 bytes");
    lane_of(thread).block->cluster->copies.push_back({checked_range(thread, to, bytes, WRITE),
        checked_range(thread, from, bytes, READ), bytes, mbarrier_at(thread, mbarrier, WRITE)});
    thread->effects++, progress++;
}

void copy_async(Thread* thread, u64 to, u64 from, u32 bytes, u32 source_bytes) {
    u8* target = static_cast<u8*>(checked_access(thread, to, bytes, WRITE));
    if (from % bytes || source_bytes > bytes) fault(lane_of(thread), "memory", "starts a copy from a misaligned address");
    memset(target, 0, bytes);
    if (source_bytes) memcpy(target, checked_range(thread, from, source_bytes, READ), source_bytes);
    thread->effects++, progress++;
}
