// What each location remembers of its accesses, and the check of a new access against them.
//
// It keeps two writes and two reads: of those that nothing has ordered, the two whose threads are
// furthest apart. Where only barriers order threads, whatever races with any races with one of those.
#include "races.h"

#include <memory>

constexpr u32 PAGE_BYTES = 2048, WIDEST_CELL_BITS = 4;
enum Plane { FIRST_WRITE, SECOND_WRITE, FIRST_READ, SECOND_READ };

// Its cells are as wide as its narrowest access so far, and a plane exists only once it is needed.
struct Page {
    std::unique_ptr<Record[]> planes[4];
    u32 cell_bits = WIDEST_CELL_BITS;

    [[gnu::noinline]] void refine(u32 bits) {
        for (auto& plane : planes) {
            if (!plane) continue;
            std::unique_ptr<Record[]> finer(new Record[PAGE_BYTES >> bits]);
            for (u32 cell = 0; cell < PAGE_BYTES >> bits; cell++) finer[cell] = plane[cell >> (cell_bits - bits)];
            plane = std::move(finer);
        }
        cell_bits = bits;
    }

    Record* find(u32 plane, u32 cell) const { return planes[plane] ? &planes[plane][cell] : nullptr; }

    [[gnu::noinline]] void add(u32 plane) { planes[plane].reset(new Record[PAGE_BYTES >> cell_bits]()); }

    [[gnu::always_inline]] Record& at(u32 plane, u32 cell) {
        if (!planes[plane]) add(plane);
        return planes[plane][cell];
    }
};

// A copy or a fill has one record for its whole range.
struct PastTransfer : Transfer {
    u32 time;

    // The first of its bytes within a range, or else `end`.
    u64 first_within(u64 begin, u64 end) const {
        u64 row = begin < offset + width ? 0 : (begin - offset - width) / pitch + 1;
        return row < rows ? std::min(std::max(begin, offset + row * pitch), end) : end;
    }
    Record record() const { return {NO_THREAD, time, 0, writes ? WRITE : READ}; }
};

struct AccessHistory {
    std::vector<Page> pages;
    std::vector<PastTransfer> transfers;
};

static RaceDetector race_detector("RaceDetector");

static inline AccessHistory& history_in(AccessHistory*& history, u64 bytes) {
    if (!history) (history = new AccessHistory)->pages.resize(bytes / PAGE_BYTES + 1);
    return *history;
}

template <class Visit>
[[gnu::always_inline]] static inline void for_each_cell(const Target& target, u32 bytes, Visit visit) {
    AccessHistory& history = target.block ? history_in(target.block->history, SHARED_PER_SM + PAGE_BYTES) : history_in(target.region->history, target.size);
    u64 offset = target.block ? target.view().bytes - target.block->shared : target.offset;
    u32 bits = __builtin_ctzll(offset | bytes);
    for (u64 end = offset + bytes; offset < end;) {
        Page& page = history.pages[offset / PAGE_BYTES];
        if (bits < page.cell_bits) page.refine(bits);
        visit(page, offset % PAGE_BYTES >> page.cell_bits);
        offset += 1u << page.cell_bits;
    }
}

[[gnu::noinline]] bool RaceDetector::check_unordered(const MemoryAccess& access, Record mine, const Record& old) {
    const u8* bytes = access.target.view().bytes;
    bool counts_on_lockstep = old.needs_lockstep && mine.needs_lockstep && (old.thread ^ mine.thread) < 32;
    // Whoever reads a strong write is ordered after it, and after the atomics before it.
    if (is_morally_strong(old, mine) && !counts_on_lockstep) {
        bool observes = old.kind != READ && mine.kind != WRITE && access.site().is_used;
        if (observes && mine.kind == READ) observations[{bytes, mine.thread >> block_bits}] = {mine.thread, tick(), 0, WRITE};
        return observes && mine.kind == ATOMIC;
    }
    auto seen = old.scope && old.kind != READ ? observations.find({bytes, mine.thread >> block_bits}) : observations.end();
    if (seen == observations.end() || seen->second.time < old.time || !is_ordered(seen->second, access.lane)) report(old, mine, access.target, &access);
    return false;
}

// Whether any later access that races with the old one must race with mine too.
[[gnu::always_inline]] inline bool RaceDetector::is_superseded(const MemoryAccess& access, const Record& mine, const Record& old, u32 floor) {
    if (old.time < floor) return true;
    if (is_ordered(old, access.lane)) return old.time < task_started || mine.scope <= old.scope;
    return (old.kind != READ || mine.kind != READ) && check_unordered(access, mine, old);
}

[[gnu::always_inline]] static inline void remember(Page& page, u32 cell, u32 plane, const Record& mine, const bool* is_free, u32 task_started) {
    if (is_free[0] || is_free[1]) {
        if (Record* second = is_free[0] && is_free[1] ? page.find(plane + 1, cell) : nullptr) *second = {};
        page.at(plane + !is_free[0], cell) = mine;
        return;
    }
    Record &first = page.at(plane, cell), &second = page.at(plane + 1, cell);
    auto closeness = [&](const Record& other) { return (first.time < task_started) != (other.time < task_started) ? -1 : __builtin_clzll(u64(first.thread ^ other.thread) << 1 | 1); };
    bool is_better = mine.scope != second.scope ? mine.scope < second.scope : closeness(mine) < closeness(second) + (mine.kind != READ || mine.is_async);
    if (is_better) second = mine;
}

// The key under which further weak reads of the cell can be skipped, or 0.
static inline u32 key_for_reads(const Page& page, u32 cell, const Lane& lane, u32 floor) {
    const GroupOrder& block = lane.block->order;
    for (u32 plane : {FIRST_WRITE, SECOND_WRITE})
        if (Record* write = page.find(plane, cell); write && write->time >= floor && (write->time > block.synced || (write->thread ^ lane.id) >> block_bits)) return 0;
    Record *first = page.find(FIRST_READ, cell), *second = page.find(SECOND_READ, cell);
    if (!first || !second || std::min(first->time, second->time) < std::max({floor, block.synced + 1, lane.warp->order.synced + 1})) return 0;
    return (first->thread ^ second->thread) >= 32 ? block.read_key : lane.warp->order.read_key;
}

[[gnu::noinline]] void RaceDetector::check_transfers(const MemoryAccess& access, Record mine) {
    auto& transfers = access.target.region->history->transfers;
    u64 begin = access.target.offset, end = begin + access.bytes;
    for (auto old = transfers.rbegin(); old != transfers.rend() && old->time >= settled; old++)
        if ((old->writes || mine.kind != READ) && old->first_within(begin, end) < end && !is_task_ordered(old->time)) report(old->record(), mine, access.target, &access);
}

// It is inlined for the plain reads and writes, which are nearly all.
[[gnu::always_inline]] inline void RaceDetector::check(const MemoryAccess& access, AccessKind kind, Scope scope, bool is_async) {
    const Target& target = access.target;
    Lane& lane = access.lane;
    const Site& site = access.site();
    Record mine = {lane.id, is_async ? IN_FLIGHT : now, lane.depth ? own_site(lane) : lane.site, kind, scope, is_async};
    if (scope && site.ordering == VOLATILE && target.block) mine.needs_lockstep = !site.decides && !(lane.details && lane.details->order.fenced[0]);
    u32 floor = target.block ? target.block->started : settled, key = 0;
    if (target.block && !scope && grid.cluster_nctarank == 1) floor = std::max(floor, lane.block->order.synced + 1);
    for_each_cell(target, access.bytes, [&](Page& page, u32 cell) __attribute__((always_inline)) {
        bool is_free[4];
#pragma GCC unroll 4
        for (u32 plane = 0; plane < 4; plane++) {
            Record* old = page.find(plane, cell);
            is_free[plane] = !old || is_superseded(access, mine, *old, floor);
            if (kind != READ && plane >= FIRST_READ && old && is_free[plane] && old->time >= floor) old->time = 0;
        }
        u32 plane = kind == READ ? FIRST_READ : FIRST_WRITE;
        remember(page, cell, plane, mine, is_free + plane, task_started);
        bool may_cache = kind == READ && !scope && !is_free[FIRST_READ] && target.block == lane.block && access.bytes == 1u << page.cell_bits;
        if (may_cache) key = key_for_reads(page, cell, lane, floor);
    });
    access.key = key;
    if (target.region && settled < task_started) check_transfers(access, mine);
}

[[gnu::noinline]] void RaceDetector::check_any(const MemoryAccess& access) {
    const Site& site = access.site();
    Scope scope = access.by == MemoryAccess::THREAD ? site.scope : access.by == MemoryAccess::MBARRIER ? SYS : NO_SCOPE;
    bool synchronizes = scope && access.by == MemoryAccess::THREAD;
    if (synchronizes && access.kind != WRITE && *site.opcode != 'r') acquire(access, scope);  // `red` reads nothing.
    check(access, access.kind, scope, access.by == MemoryAccess::ASYNC);
    if (synchronizes && access.kind != READ) release(access, scope);
}

bool RaceDetector::on_access(const MemoryAccess& access) {
    if (!access.target.block && !access.target.region) return true;
    if (access.by != MemoryAccess::THREAD || access.site().scope) check_any(access);
    else if (access.kind == READ) check(access, READ, NO_SCOPE, false);
    else check(access, WRITE, NO_SCOPE, false);
    return true;
}

void RaceDetector::on_async_end(Lane& issuer, const Target& target, u32 bytes, Lane& finisher) {
    if (!target.block && !target.region) return;
    for_each_cell(target, bytes, [&](Page& page, u32 cell) {
        for (u32 plane = 0; plane < 4; plane++)
            if (Record* old = page.find(plane, cell); old && old->time == IN_FLIGHT && old->thread == issuer.id) old->time = now, old->thread = finisher.id;
    });
}

void RaceDetector::on_transfer(Region& region, const Transfer& transfer) {
    AccessHistory& history = history_in(region.history, region.size);
    PastTransfer mine = {transfer, now};
    auto target_at = [&](u64 offset) { return Target{nullptr, region.bytes, nullptr, s64(offset), region.size, nullptr, &region}; };
    auto is_unordered = [&](u32 time) { return time >= settled && time < task_started && !is_task_ordered(time); };
    for (u64 row = 0; row < mine.rows && settled < task_started; row++) {
        u64 begin = mine.offset + row * mine.pitch, end = begin + mine.width;
        for (auto old = history.transfers.rbegin(); old != history.transfers.rend() && old->time >= settled; old++)
            if (u64 first = old->first_within(begin, end); first < end && (old->writes || mine.writes) && is_unordered(old->time))
                report(old->record(), mine.record(), target_at(first), nullptr);
        for (u64 offset = begin; offset < end;) {
            const Page& page = history.pages[offset / PAGE_BYTES];
            for (u32 plane = 0; plane < (mine.writes ? 4 : FIRST_READ); plane++)
                if (Record* old = page.find(plane, offset % PAGE_BYTES >> page.cell_bits); old && is_unordered(old->time)) report(*old, mine.record(), target_at(offset), nullptr);
            offset = (offset | ((page.planes[FIRST_WRITE] || page.planes[FIRST_READ] ? 1u << page.cell_bits : PAGE_BYTES) - 1)) + 1;
        }
    }
    // A loop of copies would otherwise make every access slower.
    auto recent = history.transfers.end() - std::min<size_t>(history.transfers.size(), 64);
    history.transfers.erase(std::remove_if(recent, history.transfers.end(), [&](const PastTransfer& old) {
        return old.offset == mine.offset && old.width == mine.width && old.rows == mine.rows && old.writes == mine.writes && is_task_ordered(old.time);
    }), history.transfers.end());
    history.transfers.push_back(mine);
}

void RaceDetector::on_release(Region& region) { delete std::exchange(region.history, nullptr); }
