// How streams, barriers, fences and strong accesses order what threads do.
#include "races.h"

enum Reach { IN_BLOCK, IN_CLUSTER, IN_DEVICE };

static u32 reach_of(Scope scope) { return std::min(scope, GPU) - CTA; }

static u64 domain_of(u32 thread, u32 reach) {
    u32 block = thread >> block_bits;
    return reach == IN_DEVICE ? IN_DEVICE : u64(reach == IN_BLOCK ? block : block / grid.cluster_nctarank) << 2 | reach;
}

// Barriers hand on fences and flags too. PTX does not promise that, but PyTorch's reductions count on it.
static void merge(Order& into, const Order& other) {
    into.known |= other.known;
    for (u32 reach = 0; reach <= IN_DEVICE; reach++) into.fenced[reach] |= other.fenced[reach], into.observed[reach] |= other.observed[reach];
}

static VectorClock in_all_groups(const Lane& lane, VectorClock (Order::*clocks)[3], u32 reach) {
    VectorClock all = (lane.block->order.*clocks)[reach];
    all |= (lane.warp->order.*clocks)[reach];
    if (lane.details) all |= (lane.details->order.*clocks)[reach];
    return all;
}

void RaceDetector::on_task(const Task& task) {
    tick();
    settled = task_started = now, task_follows = task.follows;
    for (auto at = unsynchronized_tasks.begin(); at != unsynchronized_tasks.end();) {
        auto& [chain, past] = *at;
        auto first = std::partition_point(past.begin(), past.end(), [known = task.follows[chain]](auto each) { return each->number <= known; });
        if (first != past.end()) settled = std::min(settled, (*first)->started);
        bool is_behind_all = first == past.end() && !current_call->queued && known_to_host[chain] >= past.back()->number;
        at = is_behind_all ? unsynchronized_tasks.erase(at) : std::next(at);
    }
    if (settled == task_started) releasing_tasks = {};
    tasks.push_back({task, now});
    tasks.back().follows = {};
    unsynchronized_tasks[task.chain].push_back(&tasks.back());
}

void RaceDetector::on_launch(const Launch& launch, const std::vector<Region*>&) {
    PastTask& task = tasks.back();
    task.kernel = launch.kernel, task.grid = grid, task.block_bits = block_bits;
    barriers = {}, released = {}, observations = {};
}

void RaceDetector::on_block(Block& block) {
    tick();
    block.started = now;
}

const PastTask& RaceDetector::task_at(u32 time) const {
    return *--std::partition_point(tasks.begin(), tasks.end(), [&](const PastTask& each) { return each.started <= time; });
}

[[gnu::noinline]] bool RaceDetector::is_task_ordered(u32 time) const {
    if (time < settled) return true;
    const PastTask& task = task_at(time);
    return task_follows[task.chain] >= task.number;
}

[[gnu::noinline]] bool RaceDetector::is_known(const Record& old, const Lane& lane) const {
    return lane.block->order.known[old.thread] >= old.time || lane.warp->order.known[old.thread] >= old.time ||
           (lane.details && lane.details->order.known[old.thread] >= old.time);
}

bool RaceDetector::is_morally_strong(const Record& old, const Record& mine) const {
    Scope narrower = Scope(std::min<u32>(old.scope, mine.scope));
    if (narrower == NO_SCOPE || narrower >= GPU) return narrower;
    return old.time >= task_started && domain_of(old.thread, reach_of(narrower)) == domain_of(mine.thread, reach_of(narrower));
}

bool RaceDetector::lacks_only_a_fence(const Record& old, const Lane& lane) const {
    return in_all_groups(lane, &Order::observed, IN_DEVICE)[old.thread] >= old.time || in_all_groups(lane, &Order::observed, IN_BLOCK)[old.thread] >= old.time;
}

// All that has happened before the thread's next instruction.
VectorClock RaceDetector::snapshot(Lane& lane) {
    VectorClock all(lane.id, 0, tick());
    if (lane.warp->order.synced > lane.block->order.synced) all |= VectorClock(lane.id, 5, lane.warp->order.synced);
    if (lane.block->order.synced) all |= VectorClock(lane.id, block_bits, lane.block->order.synced);
    all |= lane.block->order.known, all |= lane.warp->order.known;
    if (lane.details) all |= lane.details->order.known;
    lane.block->order.read_key = ++read_keys, lane.warp->order.read_key = ++read_keys;
    block_key = warp_key = ~0u;
    return all;
}

void RaceDetector::on_fence(Lane& lane, const Site& site) {
    if (site.ordering == WEAK) return;
    Order& own = details_of(lane).order;
    for (u32 reach = 0; reach <= reach_of(site.scope) && site.ordering != RELEASE; reach++) own.known |= in_all_groups(lane, &Order::observed, reach);
    if (site.ordering != ACQUIRE) std::fill_n(own.fenced, reach_of(site.scope) + 1, snapshot(lane));
}

// Without clusters, a cluster is a block. Shared memory is never seen from further away.
static bool is_own_domain(const MemoryAccess& access, u32 reach) {
    return reach == IN_BLOCK || (reach == IN_CLUSTER ? grid.cluster_nctarank > 1 : !access.target.block);
}

void RaceDetector::acquire(const MemoryAccess& access, Scope scope) {
    const u8* bytes = access.target.view().bytes;
    if (auto found = releasing_tasks.find(bytes); found != releasing_tasks.end() && found->second != &tasks.back())
        task_follows |= VectorClock(found->second->chain, 0, found->second->number);
    Ordering ordering = access.site().ordering;
    for (u32 reach = 0; reach <= reach_of(scope) && !released.empty(); reach++) {
        auto found = is_own_domain(access, reach) ? released.find({bytes, domain_of(access.lane.id, reach)}) : released.end();
        if (found == released.end()) continue;
        Order& own = details_of(access.lane).order;
        (ordering == ACQUIRE || ordering == ACQ_REL ? own.known : own.observed[reach]) |= found->second;
    }
}

void RaceDetector::release(const MemoryAccess& access, Scope scope) {
    const u8* bytes = access.target.view().bytes;
    Ordering ordering = access.site().ordering;
    VectorClock all = ordering == RELEASE || ordering == ACQ_REL ? snapshot(access.lane) : VectorClock();
    for (u32 reach = 0; reach <= reach_of(scope); reach++) {
        VectorClock earlier = all ? all : in_all_groups(access.lane, &Order::fenced, reach);
        if (!earlier || !is_own_domain(access, reach)) continue;
        released[{bytes, domain_of(access.lane.id, reach)}] |= earlier;
        if (reach == IN_DEVICE) releasing_tasks[bytes] = &tasks.back();
    }
}

// Cooperative groups let one lane acquire, and tell the others by a shuffle.
static void pass_on_acquired(Warp& warp, u32 lanes) {
    if (warp.lanes[0].block->details.empty()) return;
    EACH_LANE(index, lanes)
        if (LaneDetails* details = warp.lanes[index].details) warp.order.known |= std::exchange(details->order.known, {});
}

void RaceDetector::on_warp_operation(Warp& warp, u32 lanes, bool is_barrier) {
    if (!is_barrier) return pass_on_acquired(warp, lanes), warp.met_at = tick(), void(warp.met_lanes = lanes);
    bool is_whole = lanes == warp.live;
    Order some, &merged = is_whole ? warp.order : some;
    u32 time = tick();
    EACH_LANE(index, lanes) {
        if (LaneDetails* details = warp.lanes[index].details) merge(merged, std::exchange(details->order, {}));
        if (!is_whole) merged.known |= VectorClock(warp.lanes[index].id, 0, time);
    }
    warp.order.read_key = ++read_keys;
    if (is_whole) warp.order.synced = time;
    else EACH_LANE(index, lanes) details_of(warp.lanes[index]).order = merged;
}

void RaceDetector::on_block_barrier(Block& block, const void* barrier, u32 waiting_warps) {
    auto is_waiting = [&](const Warp& warp) { return !warp.live || waiting_warps >> warp.lanes[0].warpid & 1; };
    bool is_whole = std::all_of(block.warps.begin(), block.warps.end(), is_waiting);
    Order some, &merged = is_whole ? block.order : some;
    u32 time = tick();
    if (auto early = barriers.find(barrier); early != barriers.end()) merged.known |= std::exchange(early->second.arriving, {});
    for (LaneDetails& each : block.details)
        if (is_waiting(*each.lane->warp)) merge(merged, std::exchange(each.order, {}));
    for (Warp& warp : block.warps) {
        if (!is_waiting(warp)) continue;
        merge(merged, std::exchange<Order>(warp.order, {}));
        if (!is_whole) merged.known |= VectorClock(warp.lanes[0].id, 5, time);
        warp.order.read_key = ++read_keys;
    }
    block.order.read_key = ++read_keys;
    if (is_whole) block.order.synced = time;
    else EACH_LANE(index, waiting_warps) static_cast<Order&>(block.warps[index].order) = merged;
}

void RaceDetector::on_barrier_init(const void* barrier) { barriers.erase(barrier); }

void RaceDetector::on_arrival(Lane& lane, const void* barrier, bool releases) {
    barriers[barrier].arriving |= releases ? snapshot(lane) : in_all_groups(lane, &Order::fenced, IN_BLOCK);
}

void RaceDetector::on_phase_end(const void* barrier) { barriers[barrier].completed = barriers[barrier].arriving; }

void RaceDetector::on_passing(Lane& lane, const void* barrier) { details_of(lane).order.known |= barriers[barrier].completed; }
