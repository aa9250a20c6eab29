// The barriers of blocks and clusters. As on a GPU, nobody waits for a thread that has ended.
#include <cstring>

#include "machine.h"

// Only __syncthreads, which is `bar` 0, must be the same one for the whole block.
static void check_divergence(Block& block) {
    const Lane* first = nullptr;
    for (const Lane& lane : block.lanes) {
        if (lane.state != State::AT_BLOCK || (first && lane.site == first->site && !lane.depth)) continue;
        Where here = place_of(lane), there = place_of(*(first = first ?: &lane));
        if (strncmp(module.sites[lane.site].opcode, "bar.", 4) || !here.file || !there.file || (here.file == there.file && here.line == there.line)) continue;
        return add_finding(BARRIER, 0, there, here, [&]() -> Finding {
            std::string one = thread_name(first->id, grid, block_bits), other = thread_name(lane.id, grid, block_bits);
            return {text("in %s, %s and %s wait at different barriers", plain_name(running_kernel->name).c_str(), one.c_str(), other.c_str()),
                    "All threads of a block that have not exited must reach the same __syncthreads()",
                    "Move the barrier out of the branch or loop that only some threads enter", {one + " waits here", other + " waits here"}};
        });
    }
}

static void try_barrier(Block& block, u32 barrier) {
    auto is_there = [&](const Warp& warp) { return warp.live && !(warp.live & ~warp.arrived[barrier]); };
    u32 there = 0, live = 0, voters = 0, votes = 0;
    for (Warp& warp : block.warps) there += is_there(warp), live += warp.live != 0;
    if (there * 32 < (block.barrier_threads[barrier] ?: live * 32)) return;

    u32 waiting_warps = 0;
    for (Warp& warp : block.warps) {
        EACH_LANE(index, is_there(warp) ? warp.live : 0) voters++, votes += warp.lanes[index].vote;
        const Lane* leader = is_there(warp) ? &warp.lanes[__builtin_ctz(warp.live)] : nullptr;
        if (leader && leader->state == State::AT_BLOCK && leader->request.lane == barrier) waiting_warps |= 1u << leader->warpid;
    }
    if (module.checks && !barrier && !block.barrier_threads[barrier]) check_divergence(block);
    NOTIFY(on_block_barrier(block, &block.barrier_threads[barrier], waiting_warps));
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
    if (barrier >= 16) fatal_fault(lane, BARRIER, text("uses barrier %u, and there are 16", barrier));
    lane.syncs++;
    lane.vote = vote, lane.request.lane = barrier;
    lane.block->busy_barriers |= 1u << barrier;
    lane.block->barrier_threads[barrier] = threads;
    lane.warp->arrived[barrier] |= 1u << lane.laneid;
    if (waits) suspend(lane, State::AT_BLOCK);
    else NOTIFY(on_arrival(lane, &lane.block->barrier_threads[barrier], true));
    if (!(lane.warp->live & ~lane.warp->arrived[barrier])) try_barrier(*lane.block, barrier);
}

static void try_cluster_barrier(Cluster& cluster) {
    if (!cluster.arrived || cluster.arrived < cluster.live) return;
    cluster.arrived = 0, cluster.phase++;
    for (Block& block : cluster.blocks)
        for (Lane& lane : block.lanes)
            if (lane.state == State::ENDED) NOTIFY(on_arrival(lane, &cluster, true));
    NOTIFY(on_phase_end(&cluster));
    for (Block& block : cluster.blocks)
        for (Lane& lane : block.lanes)
            if (lane.state == State::AT_CLUSTER) {
                NOTIFY(on_passing(lane, &cluster));
                wake(lane);
            }
}

void arrive_at_cluster(Thread* thread) {
    Lane& lane = lane_of(thread);
    Cluster& cluster = *lane.block->cluster;
    lane.syncs++;
    cluster.arrived += lane.cluster_phase != cluster.phase;
    lane.cluster_phase = cluster.phase;
    NOTIFY(on_arrival(lane, &cluster, module.sites[lane.site].ordering != RELAXED));
    try_cluster_barrier(cluster);
}

void wait_for_cluster(Thread* thread) {
    Lane& lane = lane_of(thread);
    if (lane.cluster_phase == lane.block->cluster->phase) suspend(lane, State::AT_CLUSTER);
    else NOTIFY(on_passing(lane, lane.block->cluster));
}

void leave_barriers(Lane& lane) {
    EACH_LANE(barrier, lane.block->busy_barriers)
        if (!(lane.warp->live & ~lane.warp->arrived[barrier])) try_barrier(*lane.block, barrier);
    Cluster& cluster = *lane.block->cluster;
    cluster.arrived -= lane.cluster_phase == cluster.phase;
    try_cluster_barrier(cluster);
}
