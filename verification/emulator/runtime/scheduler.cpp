// Runs a grid to its end. Each step picks a warp by chance, so no thread waits for ever.
#include "machine.h"

u64 instructions, progress, steps;

constexpr int LONG_TURN = 1024;          // Accesses, when threads run one by one.
constexpr u32 MOST_STARVED_STEPS = 128;  // Steps that a lane waits in lockstep, before it gets one.
constexpr u64 STEPS_OF_A_PROFILED_BLOCK = 1 << 20;  // Every block that starts before one has ended must be traced.

static std::vector<Warp*> runnable_warps;
static bool a_cluster_ended;

// The one source of chance, so that a seed replays a run exactly. It is SplitMix64.
constexpr u64 RANDOM_STEP = 0x9e3779b97f4a7c15ull;

u64 random_state;

void seed_random(u64 seed) { random_state = seed; }

// What that many draws from now will give.
static u64 random_bits_in(u32 draws) {
    u64 bits = random_state + draws * RANDOM_STEP;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9ull;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebull;
    return bits ^ bits >> 31;
}

static u64 random_bits() { return random_state += RANDOM_STEP, random_bits_in(0); }

u32 random_below(u32 limit) { return (random_bits() >> 32) * limit >> 32; }

void wake(Lane& lane) {
    Warp& warp = *lane.warp;
    if (!warp.runnable) warp.index = runnable_warps.size(), runnable_warps.push_back(&warp);
    warp.runnable |= 1u << lane.laneid;
    lane.state = State::RUNNABLE;
}

void suspend(Lane& lane, State state) {
    Warp& warp = *lane.warp;
    lane.state = state;
    if (warp.runnable &= ~(1u << lane.laneid)) return;
    (runnable_warps[warp.index] = runnable_warps.back())->index = warp.index;
    runnable_warps.pop_back();
}

void end_thread(Thread* thread) {
    Lane& lane = lane_of(thread);
    if (lane.details)
        for (GroupKind kind : {COPY_GROUPS, BULK_GROUPS, MULTIPLY_GROUPS}) commit_group(thread, kind), complete_groups(lane, kind, 0, lane);
    while (lane.depth) leave_function(thread);
    suspend(lane, State::ENDED);
    progress++;
    lane.warp->live &= ~(1u << lane.laneid);
    lane.block->live--;
    a_cluster_ended |= !--lane.block->cluster->live;
    leave_warp(lane);
    leave_barriers(lane);
}

void charge(u64 count) {
    if (count > current_call->instruction_budget) out_of_budget();
    current_call->instruction_budget -= count;
}

static u32 any_lane(u32 mask, u32 chance) {
    u32 turn = chance % 32, turned = mask >> turn | mask << (32 - turn) % 32;
    return (__builtin_ctz(turned) + turn) % 32;
}

// Where values are unknown, warps take turns: the profiler lets one go on for those that keep up with it.
static Warp& any_warp(u64 chance) {
    size_t count = runnable_warps.size();
    return *runnable_warps[values_are_unknown ? steps % count : (chance >> 32) * count >> 32];
}

[[gnu::always_inline]] static inline Lane& any_thread(u64 chance) {
    Warp& warp = any_warp(chance);
    return warp.lanes[any_lane(warp.runnable, chance)];
}

// The threads do not fit the CPU's cache, so those that chance will soon pick are fetched early.
[[gnu::always_inline]] static inline void prefetch_coming_threads() {
    const char* lane = reinterpret_cast<const char*>(&any_thread(random_bits_in(6)));
    const char* frame = reinterpret_cast<const char*>(any_thread(random_bits_in(3)).frame);
    __builtin_prefetch(lane), __builtin_prefetch(lane + 64);
    __builtin_prefetch(frame), __builtin_prefetch(frame + 64), __builtin_prefetch(frame + 128);
}

static void step_alone(Lane& lane, int fuel) {
    lane.last_step = steps;
    for (int calls = 0; lane.frame->function->resume(&lane, fuel) && calls < LONG_TURN; calls++) {}
}

static void step_until_blocked(Warp& warp) {
    EACH_LANE(index, warp.runnable) {
        block_key = warp.lanes[0].block->order.read_key, warp_key = warp.order.read_key;
        step_alone(warp.lanes[index], 0);
    }
}

// Sites are numbered so that the lanes which lag have the lowest, and catch up with the rest.
static void step_together(Warp& warp, u32 chance) {
    auto rank = [&](u32 index) { return u64(~warp.lanes[index].depth) << 32 | warp.lanes[index].site; };
    u64 chosen = ~0ull, longest = 0;
    u32 group = 0;
    EACH_LANE(index, warp.runnable) {
        if (rank(index) < chosen) chosen = rank(index), group = 0;
        if (rank(index) == chosen) group |= 1u << index;
    }
    warp.starved = group == warp.runnable ? 0 : warp.starved + 1;
    if (warp.starved == MOST_STARVED_STEPS) {  // Those in front may hold what those behind spin for.
        chosen = rank(any_lane(warp.runnable & ~group, chance));
        warp.starved = group = 0;
        EACH_LANE(index, warp.runnable) group |= u32(rank(index) == chosen) << index;
    }
    EACH_LANE(index, group) {
        Lane& lane = warp.lanes[index];
        u64 before = instructions;
        lane.last_step = steps;
        lane.frame->function->resume(&lane, 0);
        longest = std::max(longest, instructions - before);
    }
    NOTIFY(on_warp_step(warp, longest));
}

// Threads that never block may be waiting for a lane or a block that we are holding back.
static void check_progress() {
    for (Cluster* cluster : resident_clusters)
        for (Block& block : cluster->blocks)
            for (Warp& warp : block.warps) release_active_lanes(warp);
    bool is_due = !is_profiling || !(steps % STEPS_OF_A_PROFILED_BLOCK);
    if (!(is_due && admit_cluster()) && is_idling() && !admit_cluster()) deadlock();
}

void run_grid(const Launch& launch) {
    const Schedule schedule = current_call->schedule;
    const u64 first = instructions, last = first + current_call->instruction_budget;
    const u64 steps_per_look = module.checks ? 1 << 12 : 1 << 16;  // With checks, steps are longer.
    current_call->emulating = true;
    for (begin_grid(launch); !resident_clusters.empty();) {
        if (runnable_warps.empty()) {
            if (!wake_parked() && !(module.checks && release_incomplete_collective())) deadlock();
            continue;
        }
        u64 chance = random_bits();
        Warp& warp = any_warp(chance);
        if (schedule == RANDOM) prefetch_coming_threads();
        if (module.checks) step_until_blocked(warp);
        else if (schedule == LOCKSTEP) step_together(warp, chance);
        else step_alone(any_thread(chance), schedule == RANDOM ? 1 : LONG_TURN);

        if (warp.at_active_mask && !warp.runnable) release_active_lanes(warp);
        poll_parked();
        if (a_cluster_ended) a_cluster_ended = false, retire_clusters();
        if (!(++steps & (steps_per_look - 1)) && !resident_clusters.empty()) check_progress();
        if (instructions > last) out_of_budget();
    }
    current_call->emulating = false;
    charge(instructions - first);
    NOTIFY(on_launch_end());
}

void abandon_grid() {
    runnable_warps.clear(), forget_parked(), abandon_clusters();
    a_cluster_ended = current_call->emulating = false;
}
