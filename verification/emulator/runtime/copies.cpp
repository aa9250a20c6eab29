// Asynchronous copies. They land as late as they may, so a kernel that does not wait reads stale data.
#include <cstring>

#include "machine.h"

void add_piece(AsyncOperation& operation, u64 to, u64 from, u32 bytes, u32 source_bytes, u32 alignment) {
    static const u8 zeros[16] = {};
    AsyncOperation::Piece piece = {{}, {}, bytes};
    if (source_bytes) piece.from = checked_target(*operation.lane, READ, from, source_bytes, alignment, MemoryAccess::ASYNC);
    piece.source_bytes = piece.from.start ? source_bytes : 0;
    const u8* value = piece.source_bytes == bytes ? piece.from.view().bytes : !piece.source_bytes && bytes <= sizeof zeros ? zeros : nullptr;
    if (to != NOWHERE) piece.to = checked_target(*operation.lane, WRITE, to, bytes, alignment, MemoryAccess::ASYNC, value);
    operation.pieces.push_back(piece);
}

static void land(AsyncOperation& operation) {
    if (std::exchange(operation.has_landed, true)) return;
    u32 site = std::exchange(operation.lane->site, operation.site);
    for (auto& [to, from, bytes, source_bytes] : operation.pieces) {
        if (!to.start) continue;
        forget_cached(to, bytes);
        memset(to.view().bytes + source_bytes, 0, bytes - source_bytes);
        if (source_bytes) memmove(to.view().bytes, from.view().bytes, source_bytes);
        if (to.written) memset(to.view().written, 0xff, bytes);
        if (to.written && from.written) memmove(to.view().written, from.view().written, source_bytes);
        if (from.written) check_stored(*operation.lane, to, from.view().written, source_bytes);
    }
    operation.lane->site = site, progress++;
}

void complete(AsyncOperation& operation, Lane& finisher) {
    land(operation);
    for (auto& [to, from, bytes, source_bytes] : operation.pieces) {
        if (to.start) NOTIFY(on_async_end(*operation.lane, to, bytes, finisher));
        if (from.start) NOTIFY(on_async_end(*operation.lane, from, source_bytes, finisher));
    }
}

template <class IsDue>
static void complete_each(Lane& lane, Lane& finisher, IsDue is_due) {
    auto& in_flight = details_of(lane).in_flight;
    for (AsyncOperation& each : in_flight)
        if (is_due(each)) complete(each, finisher);
    in_flight.erase(std::remove_if(in_flight.begin(), in_flight.end(), is_due), in_flight.end());
}

void complete_groups(Lane& lane, GroupKind kind, u32 left, Lane& finisher) {
    u32 committed = details_of(lane).groups[kind];
    complete_each(lane, finisher, [=](const AsyncOperation& each) { return each.kind == kind && each.group + left < committed; });
}

void complete_copies_before(Lane& lane, u64 number) {
    complete_each(lane, lane, [=](const AsyncOperation& each) { return each.kind == COPY_GROUPS && each.number < number; });
}

void commit_group(Thread* thread, GroupKind kind) { details_of(lane_of(thread)).groups[kind]++; }
void wait_for_groups(Thread* thread, GroupKind kind, u32 left) { complete_groups(lane_of(thread), kind, left, lane_of(thread)); }

void start(AsyncOperation operation, u64 mbarrier) {
    static u64 started;
    Lane& lane = *operation.lane;
    lane.effects++, progress++;
    operation.number = ++started;
    if (mbarrier) operation.mbarrier = mbarrier_at(lane, mbarrier, ATOMIC);
    if (operation.mbarrier) return lane.block->cluster->signalling.push_back(std::move(operation));
    operation.group = details_of(lane).groups[operation.kind];
    // Stored counterexamples were found with such copies landing at once.
    if (!module.checks && operation.kind == COPY_GROUPS) land(operation);
    details_of(lane).in_flight.push_back(std::move(operation));
}

const u8* value_in_flight(Lane& lane, const u8* bytes) {
    auto search = [&](const std::vector<AsyncOperation>& operations) -> const u8* {
        for (const AsyncOperation& operation : operations)
            for (auto& [to, from, size, source_bytes] : operation.pieces)
                if (u64 offset = bytes - to.view().bytes; to.start && offset < size) return offset < source_bytes ? from.view().bytes + offset : bytes;
        return nullptr;
    };
    for (const LaneDetails& each : lane.block->details)
        if (const u8* found = search(each.in_flight)) return found;
    return search(lane.block->cluster->signalling);
}

void copy_async(Thread* thread, u64 to, u64 from, u32 bytes, u32 source_bytes) {
    AsyncOperation copy = {&lane_of(thread), thread->site, COPY_GROUPS};
    if (source_bytes > bytes) fault(*copy.lane, OUT_OF_BOUNDS, text("starts a copy of %u bytes from a source of %u", bytes, source_bytes));
    add_piece(copy, to, from, bytes, std::min(source_bytes, bytes), bytes);
    start(std::move(copy), 0);
}

void for_each_receiver(Lane& lane, u32 blocks, u64 shared, u64 mbarrier, const std::function<void(AsyncOperation&, u64 shared)>& plan) {
    EACH_LANE(rank, blocks ? blocks : 1) {
        auto mapped = [&](u64 address) { return blocks ? SHARED_WINDOW | shared_in_block(&lane, address, rank) : address; };
        AsyncOperation copy = {&lane, lane.site, BULK_GROUPS};
        plan(copy, mapped(shared));
        start(std::move(copy), mapped(mbarrier));
    }
}

void copy_bulk(Thread* thread, u64 to, u64 from, u32 bytes, u64 mbarrier, u32 blocks) {
    if ((to | from | bytes) % 16) fault(lane_of(thread), MISALIGNED, "starts a bulk copy whose addresses or size are no multiples of 16 bytes");
    for_each_receiver(lane_of(thread), blocks, to, mbarrier, [&](AsyncOperation& copy, u64 target) { add_piece(copy, target, from, copy.bytes = bytes, bytes, 1); });
}
