// Barriers and warp collectives. As on a GPU, nobody waits for a thread that has ended.
#include <algorithm>

#include "machine.h"

static void try_barrier(Block& block, u32 barrier) {
    auto is_there = [&](const Warp& warp) { return warp.live && !(warp.live & ~warp.arrived[barrier]); };
    u32 there = 0, live = 0, voters = 0, votes = 0;
    for (Warp& warp : block.warps) there += is_there(warp), live += warp.live != 0;
    if (there * 32 < (block.barrier_threads[barrier] ?: live * 32)) return;

    for (Warp& warp : block.warps)
        EACH_LANE(index, is_there(warp) ? warp.live : 0) voters++, votes += warp.lanes[index].vote;
    block.busy_barriers &= ~(1u << barrier);
    for (Warp& warp : block.warps) {
        if (!is_there(warp)) {
            block.busy_barriers |= u32(warp.live & warp.arrived[barrier] ? 1 : 0) << barrier;
            continue;
        }
        warp.arrived[barrier] = 0;
        EACH_LANE(index, warp.live) {
            Lane& lane = warp.lanes[index];
            if (lane.state != State::AT_BLOCK || lane.request.lane != barrier) continue;
            lane.result = votes, lane.result_flag = votes == voters;
            wake(lane);
        }
    }
}

void arrive_at_barrier(Thread* thread, u32 barrier, u32 threads, bool vote, bool waits) {
    Lane& lane = lane_of(thread);
    if (barrier >= 16) fault(lane, "instruction", text("uses barrier %u, and there are 16", barrier));
    lane.syncs++;
    lane.vote = vote, lane.request.lane = barrier;
    lane.block->busy_barriers |= 1u << barrier;
    lane.block->barrier_threads[barrier] = threads;
    lane.warp->arrived[barrier] |= 1u << lane.laneid;
    if (waits) suspend(lane, State::AT_BLOCK);
    if (!(lane.warp->live & ~lane.warp->arrived[barrier])) try_barrier(*lane.block, barrier);
}

static void try_cluster_barrier(Cluster& cluster) {
    if (!cluster.arrived || cluster.arrived < cluster.live) return;
    cluster.arrived = 0, cluster.phase++;
    for (Block& block : cluster.blocks)
        for (Lane& lane : block.lanes)
            if (lane.state == State::AT_CLUSTER) wake(lane);
}

void arrive_at_cluster(Thread* thread) {
    Lane& lane = lane_of(thread);
    Cluster& cluster = *lane.block->cluster;
    lane.syncs++;
    cluster.arrived += lane.cluster_phase != cluster.phase;
    lane.cluster_phase = cluster.phase;
    try_cluster_barrier(cluster);
}

void wait_for_cluster(Thread* thread) {
    Lane& lane = lane_of(thread);
    if (lane.cluster_phase == lane.block->cluster->phase) suspend(lane, State::AT_CLUSTER);
}

void leave_barriers(Lane& lane) {
    EACH_LANE(barrier, lane.block->busy_barriers)
        if (!(lane.warp->live & ~lane.warp->arrived[barrier])) try_barrier(*lane.block, barrier);
    Cluster& cluster = *lane.block->cluster;
    cluster.arrived -= lane.cluster_phase == cluster.phase;
    try_cluster_barrier(cluster);
}

// Shuffles, votes and the other operations that the lanes of a warp do together.
static void shuffle(Lane& lane, u32 members) {
    auto& request = lane.request;
    s32 own = lane.laneid, given = request.lane % 32, segment = request.bounds >> 8 & 31;
    s32 first = own & segment, bound = first | (request.bounds & 31 & ~segment), source;
    switch (request.operation) {
        case SHUFFLE_UP: source = own - given; break;
        case SHUFFLE_DOWN: source = own + given; break;
        case SHUFFLE_BFLY: source = own ^ given; break;
        default: source = first | (given & ~segment);
    }
    lane.result_flag = request.operation == SHUFFLE_UP ? source >= bound : source <= bound;
    if (!lane.result_flag) source = own;
    // What a lane that takes no part gives is undefined.
    lane.result = members >> source & 1 ? lane.warp->lanes[source].request.value : POISON * 0x01010101u;
}

static s64 reduced(WarpOperation operation, s64 a, s64 b) {
    switch (operation) {
        case REDUX_ADD: return a + b;
        case REDUX_MIN: return std::min(a, b);
        case REDUX_MAX: return std::max(a, b);
        case REDUX_AND: return a & b;
        case REDUX_OR: return a | b;
        default: return a ^ b;
    }
}

static void complete_collective(Warp& warp, WarpOperation operation, u32 members) {
    auto holding = [&](s64 value) {
        u32 mask = 0;
        EACH_LANE(index, members) mask |= u32(warp.lanes[index].request.value == value) << index;
        return mask;
    };
    u32 leader = __builtin_ctz(members), true_lanes = members & ~holding(0);
    s64 total = warp.lanes[leader].request.value;
    bool all_alike = holding(total) == members;
    EACH_LANE(index, members & (members - 1)) total = reduced(operation, total, warp.lanes[index].request.value);
    EACH_LANE(index, members) {
        Lane& lane = warp.lanes[index];
        switch (operation) {
            case WARP_SYNC: break;
            case SHUFFLE_UP: case SHUFFLE_DOWN: case SHUFFLE_BFLY: case SHUFFLE_IDX: shuffle(lane, members); break;
            case VOTE_ALL: lane.result = true_lanes == members; break;
            case VOTE_ANY: lane.result = true_lanes != 0; break;
            case VOTE_UNI: lane.result = all_alike; break;
            case VOTE_BALLOT: lane.result = true_lanes; break;
            case MATCH_ANY: lane.result = holding(lane.request.value); break;
            case MATCH_ALL: lane.result = all_alike ? members : 0, lane.result_flag = all_alike; break;
            case ELECT: lane.result = leader, lane.result_flag = index == leader; break;
            default: lane.result = total;
        }
        wake(lane);
    }
    warp.at_warp &= ~members;
}

static void try_collective(const Lane& lane) {
    Warp& warp = *lane.warp;
    u32 members = lane.request.mask & warp.live;
    if (members & ~warp.at_warp) return;
    EACH_LANE(index, members) {
        auto& other = warp.lanes[index].request;
        if (other.operation != lane.request.operation || (other.mask & warp.live) != members) return;
    }
    complete_collective(warp, lane.request.operation, members);
}

void warp_collective(Thread* thread, WarpOperation operation, u32 mask, s64 value, u32 source, u32 bounds) {
    Lane& lane = lane_of(thread);
    if (!(mask >> lane.laneid & 1))
        fault(lane, "instruction", text("joins a warp operation whose mask, 0x%08x, leaves it out", mask));
    lane.syncs++;
    lane.request = {operation, mask, source, bounds, value};
    lane.warp->at_warp |= 1u << lane.laneid;
    suspend(lane, State::AT_WARP);
    try_collective(lane);
}

void leave_warp(Lane& lane) {
    EACH_LANE(index, lane.warp->at_warp)
        if (lane.warp->lanes[index].state == State::AT_WARP) try_collective(lane.warp->lanes[index]);
}

// A GPU keeps a warp together where it can, and kernels count on that. So under any schedule the
// active lanes are those that come to the same place.
void wait_for_active_mask(Thread* thread) {
    Lane& lane = lane_of(thread);
    lane.syncs++;
    lane.warp->at_active_mask |= 1u << lane.laneid;
    suspend(lane, State::AT_ACTIVE_MASK);
}

void release_active_lanes(Warp& warp) {
    EACH_LANE(index, warp.at_active_mask) {
        Lane& lane = warp.lanes[index];
        lane.result = 0;
        for (u32 other = 0; other < 32; other++)
            if (warp.at_active_mask >> other & 1 && warp.lanes[other].site == lane.site) lane.result |= 1u << other;
        wake(lane);
    }
    warp.at_active_mask = 0;
}
