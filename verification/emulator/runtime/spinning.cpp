// Threads that spin. They are set aside until what they read changes, which makes
// spinning cheap under any schedule, and a spin that nobody can end plain to see.
#include "machine.h"

constexpr u64 LONGEST_PARK = 1 << 16, STEPS_PER_THREAD = 64, MOST_FAILED_WAITS = 1000;

static std::vector<Lane*> parked;
static size_t poll_cursor;

void repeat_iteration(Thread* thread, Loop* loop) {
    Lane& lane = lane_of(thread);
    bool saw_no_change = loop->progress == progress, synchronized = loop->syncs != lane.syncs;
    loop->progress = progress, loop->syncs = lane.syncs;
    if (synchronized) {  // They need it at the next barrier, where what it reads may change.
        if (!saw_no_change || lane.idling_in != loop) lane.idle_since = steps;
        lane.idling_in = loop, lane.last_iteration = steps;
        return;
    }
    lane.stuck_at = saw_no_change ? progress : ~0ull;
    parked.push_back(&lane);
    suspend(lane, State::PARKED);
}

// After a sleep or a wait that failed. A loop around those may watch the clock, and so never repeat.
void back_off(Thread* thread, bool is_waiting) {
    Lane& lane = lane_of(thread);
    LaneDetails& details = details_of(lane);
    details.failed_waits = std::exchange(details.failed_at, progress) == progress ? details.failed_waits + is_waiting : 0;
    lane.stuck_at = details.failed_waits > MOST_FAILED_WAITS ? progress : ~0ull;
    parked.push_back(&lane);
    suspend(lane, State::PARKED);
}

static bool watched_word_changed(const Lane& lane) { return lane.watched && *lane.watched != lane.seen; }
static bool is_stuck(const Lane& lane) { return lane.stuck_at == progress; }

static void unpark(size_t index) {
    wake(*parked[index]);
    parked[index] = parked.back();
    parked.pop_back();
}

void forget_parked() { parked.clear(); }

// One at a step: of those that wait for a lock, only a few then wake before one has taken it.
void poll_parked() {
    if (parked.empty()) return;
    if (++poll_cursor >= parked.size()) poll_cursor = 0;
    const Lane& lane = *parked[poll_cursor];
    // Only its last read is watched, so now and then it must look for itself.
    bool is_due = steps - lane.last_step > LONGEST_PARK + STEPS_PER_THREAD * parked.size();
    if (watched_word_changed(lane) || (is_due && !is_stuck(lane))) unpark(poll_cursor);
}

// For when nothing can run. Returns whether something can now.
bool wake_parked() {
    size_t count = parked.size();
    bool wakes_all = module.checks;  // Its threads seldom stop while they hold a lock.
    for (size_t index = 0; index < parked.size();) {
        if (!watched_word_changed(*parked[index])) index++;
        else if (unpark(index); !wakes_all) break;
    }
    if (parked.size() < count || admit_cluster()) return true;
    for (size_t index = count; index--;)
        if (!is_stuck(*parked[index])) unpark(index);
    return parked.size() < count;
}

// Whether, since the last look, every thread has slept or made the same iteration over and over.
bool is_idling() {
    static u64 since, progress_then;
    u64 threads = resident_clusters.size() * grid.cluster_nctarank * volume(grid.ntid);
    if (progress == progress_then && steps - since < STEPS_PER_THREAD * threads) return false;
    bool idle = progress == progress_then;
    for (Cluster* cluster : resident_clusters)
        for (Block& block : cluster->blocks)
            for (Lane& lane : block.lanes) {
                if (lane.state == State::PARKED) idle &= is_stuck(lane);
                else if (lane.state == State::RUNNABLE || lane.last_step >= since)
                    idle &= lane.idling_in && lane.idle_since < since && lane.last_iteration >= since;
            }
    since = steps, progress_then = progress;
    return idle;
}
