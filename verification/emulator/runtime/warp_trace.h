// Puts the lanes of a warp back in step. The emulator runs them one at a time, so each notes the sites
// that it passes. Sites are numbered so that the lanes which lag have the lowest, and go first.
#pragma once

#include "requests.h"

enum Space : u8 { NO_SPACE, GLOBAL, SHARED, LOCAL };

struct Step {
    u64 address;
    u32 site;
    u8 depth, bytes;
    Space space;
    u8 kind : 2, is_unknown : 1, is_alone : 1;

    u64 rank() const { return u64(u8(~depth)) << 40 | u64(site) << 4 | kind << 2 | space; }
};

struct LaneTrace {
    struct WarpTrace* warp;
    std::vector<Step> steps;
    size_t taken;
    u64 instructions;
    bool is_alone;  // Its warp goes on in the place of others.
};

struct WarpTrace {
    struct BlockTrace* block;
    const Warp* warp;
    LaneTrace lanes[32];
    size_t pending, patience;
    u64 instructions, cycles, waits;

    // Calls `count` with each step that no lane can still join, and with the lanes that take it.
    template <class Count>
    void merge(Count count) {
        for (Request request;;) {
            u64 lowest = ~0ull;
            bool may_be_joined = false;
            for (u32 index = 0; index < 32; index++) {
                const LaneTrace& lane = lanes[index];
                if (lane.taken == lane.steps.size()) {
                    may_be_joined |= warp->live >> index & 1;
                    continue;
                }
                u64 rank = lane.steps[lane.taken].rank();
                if (rank < lowest) lowest = rank, request.lanes = 0;
                if (rank == lowest) request.lanes |= 1u << index;
            }
            if (may_be_joined || lowest == ~0ull) break;
            const Step* step;
            EACH_LANE(index, request.lanes) request.addresses[index] = (step = &lanes[index].steps[lanes[index].taken++])->address;
            request.bytes = step->bytes;
            count(*step, request);
        }
        pending = 0;
        for (LaneTrace& lane : lanes) {
            lane.steps.erase(lane.steps.begin(), lane.steps.begin() + std::exchange(lane.taken, 0));
            pending += lane.steps.size();
        }
        patience = 2 * pending + 4096;
    }
};
