// The barriers of blocks and clusters. As on a GPU, nobody waits for a thread that has ended.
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
            lane.answer = votes, lane.answer_flag = votes == voters;
            wake(lane);
        }
    }
}

void meet_block(Thread* thread, u32 barrier, u32 threads, bool vote, bool waits) {
    Lane& lane = lane_of(thread);
    if (barrier >= 16) fault(lane, "instruction", text("uses barrier %u, and there are 16", barrier));
    lane.meetings++;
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
    lane.meetings++;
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
