// Shuffles, votes and the other operations for which the lanes of a warp meet.
#include <algorithm>

#include "machine.h"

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
    lane.answer_flag = request.operation == SHUFFLE_UP ? source >= bound : source <= bound;
    if (!lane.answer_flag) source = own;
    // What a lane that takes no part gives is undefined.
    lane.answer = members >> source & 1 ? lane.warp->lanes[source].request.value : POISON * 0x01010101u;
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

static void answer(Warp& warp, WarpOperation operation, u32 members) {
    auto holding = [&](s64 value) {
        u32 mask = 0;
        EACH_LANE(index, members) mask |= u32(warp.lanes[index].request.value == value) << index;
        return mask;
    };
    u32 leader = __builtin_ctz(members), ayes = members & ~holding(0);
    s64 total = warp.lanes[leader].request.value;
    bool all_alike = holding(total) == members;
    EACH_LANE(index, members & (members - 1)) total = reduced(operation, total, warp.lanes[index].request.value);
    EACH_LANE(index, members) {
        Lane& lane = warp.lanes[index];
        switch (operation) {
            case WARP_SYNC: break;
            case SHUFFLE_UP: case SHUFFLE_DOWN: case SHUFFLE_BFLY: case SHUFFLE_IDX: shuffle(lane, members); break;
            case VOTE_ALL: lane.answer = ayes == members; break;
            case VOTE_ANY: lane.answer = ayes != 0; break;
            case VOTE_UNI: lane.answer = all_alike; break;
            case VOTE_BALLOT: lane.answer = ayes; break;
            case MATCH_ANY: lane.answer = holding(lane.request.value); break;
            case MATCH_ALL: lane.answer = all_alike ? members : 0, lane.answer_flag = all_alike; break;
            case ELECT: lane.answer = leader, lane.answer_flag = index == leader; break;
            default: lane.answer = total;
        }
        wake(lane);
    }
    warp.at_warp &= ~members;
}

static void try_meeting(const Lane& lane) {
    Warp& warp = *lane.warp;
    u32 members = lane.request.mask & warp.live;
    if (members & ~warp.at_warp) return;
    EACH_LANE(index, members) {
        auto& other = warp.lanes[index].request;
        if (other.operation != lane.request.operation || (other.mask & warp.live) != members) return;
    }
    answer(warp, lane.request.operation, members);
}

void meet_warp(Thread* thread, WarpOperation operation, u32 mask, s64 value, u32 source, u32 bounds) {
    Lane& lane = lane_of(thread);
    if (!(mask >> lane.laneid & 1))
        fault(lane, "instruction", text("joins a warp operation whose mask, 0x%08x, leaves it out", mask));
    lane.meetings++;
    lane.request = {operation, mask, source, bounds, value};
    lane.warp->at_warp |= 1u << lane.laneid;
    suspend(lane, State::AT_WARP);
    try_meeting(lane);
}

void leave_warp(Lane& lane) {
    EACH_LANE(index, lane.warp->at_warp)
        if (lane.warp->lanes[index].state == State::AT_WARP) try_meeting(lane.warp->lanes[index]);
}

// A GPU keeps a warp together where it can, and kernels count on that. So under any schedule the
// active lanes are those that come to the same place.
void meet_active_lanes(Thread* thread) {
    Lane& lane = lane_of(thread);
    lane.meetings++;
    lane.warp->at_active_mask |= 1u << lane.laneid;
    suspend(lane, State::AT_ACTIVE_MASK);
}

void release_active_lanes(Warp& warp) {
    EACH_LANE(index, warp.at_active_mask) {
        Lane& lane = warp.lanes[index];
        lane.answer = 0;
        for (u32 other = 0; other < 32; other++)
            if (warp.at_active_mask >> other & 1 && warp.lanes[other].site == lane.site) lane.answer |= 1u << other;
        wake(lane);
    }
    warp.at_active_mask = 0;
}
