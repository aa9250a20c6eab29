// Shuffles, votes and the other operations that the lanes of a warp do together.
#include "machine.h"

static void shuffle(Lane& lane, u32 members, const u32* undefined) {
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
    if (members >> source & 1) return lane.result = lane.warp->lanes[source].request.value, void(lane.undefined = undefined[source]);
    // What a lane that takes no part gives is undefined.
    lane.result = module.checks ? 0 : poison * 0x01010101u, lane.undefined = u32(COMPUTED);
    if (module.checks) details_of(lane).origin = {place_of(lane), lane.warp->live >> source & 1 ? BARRIER : UNINITIALIZED, {}, u32(source)};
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
    warp.at_warp &= ~members;
    NOTIFY(on_warp_operation(warp, members, operation == WARP_SYNC));
    if (operation == MATRIX) return run_matrix_operation(warp, members);
    u32 undefined[32], undefined_lanes = 0;
    EACH_LANE(index, members) undefined_lanes |= u32(bool(undefined[index] = warp.lanes[index].undefined)) << index;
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
        lane.undefined = operation == VOTE_BALLOT ? undefined_lanes : undefined_lanes ? u32(COMPUTED) : 0;
        switch (operation) {
            case WARP_SYNC: break;
            case SHUFFLE_UP: case SHUFFLE_DOWN: case SHUFFLE_BFLY: case SHUFFLE_IDX: shuffle(lane, members, undefined); break;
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
    if (!(mask >> lane.laneid & 1)) {
        fault(lane, BARRIER, text("joins a warp operation whose mask, 0x%08x, leaves it out", mask), "The mask must name every lane that makes the call");
        mask = 1u << lane.laneid;
    }
    lane.syncs++;
    lane.request = {operation, mask, source, bounds, value};
    lane.warp->at_warp |= 1u << lane.laneid;
    suspend(lane, State::AT_WARP);
    try_collective(lane);
}

// For when nothing can run: a mask names lanes that wait elsewhere. Those that came go on alone.
bool release_incomplete_collective() {
    for (Cluster* cluster : resident_clusters)
        for (Block& block : cluster->blocks)
            for (Lane& lane : block.lanes) {
                if (lane.state != State::AT_WARP || lane.request.operation == MATRIX) continue;
                u32 present = 0, named = lane.request.mask & lane.warp->live;
                bool is_at_barriers = true;
                EACH_LANE(index, named) {
                    const Lane& other = lane.warp->lanes[index];
                    present |= u32(other.state == State::AT_WARP && other.site == lane.site && other.request.mask == lane.request.mask) << index;
                    is_at_barriers &= other.state > State::PARKED;
                }
                if (!is_at_barriers) continue;
                const Lane& absent = lane.warp->lanes[__builtin_ctz(named & ~present)];
                add_finding(BARRIER, 1, place_of(lane), place_of(absent), [&]() -> Finding {
                    std::string there = absent.state == State::AT_WARP ? text("waits here, with the mask 0x%08x", absent.request.mask) : "waits here";
                    return {text("in %s, %s makes a warp operation whose mask, 0x%08x, names lanes that never join it", plain_name(running_kernel->name).c_str(),
                                 thread_name(lane.id, grid, block_bits).c_str(), lane.request.mask),
                            text("Only the lanes 0x%08x came with that mask", present), "Find the mask with __ballot_sync before the branch, or let all lanes make the call",
                            {text("lane %u waits here", lane.laneid), text("lane %u %s", absent.laneid, there.c_str())}};
                });
                return complete_collective(*lane.warp, lane.request.operation, present), true;
            }
    return false;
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
