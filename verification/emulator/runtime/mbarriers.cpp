// Barriers in shared memory, which count arrivals and the bytes of asynchronous copies.
#include <cstring>

#include "targets.h"

struct Mbarrier {
    u64 phase : 1, expected : 20, pending : 20;
    s64 bytes : 23;
};

// Null after a fault.
u64* mbarrier_at(Lane& lane, u64 address, AccessKind kind) {
    View view = checked_target(lane, kind, address, sizeof(u64), sizeof(u64), MemoryAccess::MBARRIER).view();
    if (!view.written || !~*reinterpret_cast<u64*>(view.written)) return reinterpret_cast<u64*>(view.bytes);
    // If its initialization comes later, that is a race, which is reported then.
    if (kind != READ) fault(lane, UNINITIALIZED, "uses an mbarrier that nobody has initialized");
    return kind == READ ? reinterpret_cast<u64*>(view.bytes) : nullptr;
}

// Returns the phase that the update belongs to.
static u64 update(Lane& lane, u64* word, u32 arrivals, s32 bytes) {
    auto& barrier = *reinterpret_cast<Mbarrier*>(word);
    u64 phase = barrier.phase;
    if (*word == poison * 0x0101010101010101ull) fault(lane, UNINITIALIZED, "uses an mbarrier that nobody has initialized");
    if (arrivals > barrier.pending) return fault(lane, BARRIER, "arrives at an mbarrier that expects nobody"), phase;
    barrier.pending -= arrivals, barrier.bytes += bytes;
    lane.effects++, progress++;
    if (barrier.pending || barrier.bytes) return phase;
    barrier.phase = !phase, barrier.pending = barrier.expected;
    NOTIFY(on_phase_end(word));
    return phase;
}

void mbarrier_init(Thread* thread, u64 address, u32 count) {
    View view = checked_target(lane_of(thread), WRITE, address, sizeof(u64), sizeof(u64)).view();
    if (!view.bytes) return;
    *reinterpret_cast<Mbarrier*>(view.bytes) = {0, count, count, 0};
    if (view.written) memset(view.written, 0xff, sizeof(u64));
    NOTIFY(on_barrier_init(view.bytes));
    thread->effects++, progress++;
}

u64 mbarrier_update(Thread* thread, u64 address, u32 arrivals, s32 expected_bytes, bool drops) {
    Lane& lane = lane_of(thread);
    u64* word = mbarrier_at(lane, address, ATOMIC);
    if (!word) return 0;
    watch(thread, reinterpret_cast<u8*>(word));
    if (drops) reinterpret_cast<Mbarrier*>(word)->expected -= arrivals;
    if (arrivals) NOTIFY(on_arrival(lane, word, module.sites[lane.site].ordering != RELAXED));
    return update(lane, word, arrivals, expected_bytes);
}

void arrive_after_copies(Thread* thread, u64 address, bool is_expected) {
    Lane& lane = lane_of(thread);
    u64* word = mbarrier_at(lane, address, ATOMIC);
    if (!word) return;
    if (module.checks) {
        AsyncOperation arrival = {&lane, lane.site, COPY_GROUPS};
        arrival.arrivals = 1;
        reinterpret_cast<Mbarrier*>(word)->pending += !is_expected;
        return start(std::move(arrival), address);
    }
    complete_copies_before(lane, ~0ull);
    NOTIFY(on_arrival(lane, word, true));
    if (is_expected) mbarrier_update(thread, address, 1, 0, false);
}

bool mbarrier_passed(Thread* thread, u64 address, u32 parity) {
    Lane& lane = lane_of(thread);
    u64* word = mbarrier_at(lane, address, READ);
    if (!word) return true;
    watch(thread, reinterpret_cast<u8*>(word));
    auto& signalling = lane.block->cluster->signalling;
    for (size_t index = signalling.size(); index--;) {
        if (signalling[index].mbarrier != word) continue;
        AsyncOperation ended = std::move(signalling[index]);
        signalling.erase(signalling.begin() + index);
        complete(ended, *ended.lane);
        if (ended.arrivals) complete_copies_before(*ended.lane, ended.number);
        NOTIFY(on_arrival(*ended.lane, word, true));
        update(lane, word, ended.arrivals, -s32(ended.bytes));
    }
    if (reinterpret_cast<Mbarrier*>(word)->phase == parity % 2) return false;
    NOTIFY(on_passing(lane, word));
    return true;
}
