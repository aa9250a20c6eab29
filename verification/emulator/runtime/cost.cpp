// Counts what warps do in lockstep, and weighs the counts into the modelled cost.
// The weights are round figures for ranking candidates. They are not fitted to any GPU.
#include <algorithm>

#include "machine.h"

// A launch costs its overhead, and the larger of its work and its slowest warp's latency.
constexpr u64 LAUNCH_COST = 2000;
constexpr u64 INSTRUCTION_WORK = 1, SECTOR_WORK = 2, ATOMIC_WORK = 8, WORK_AT_ONCE = 4 * MULTIPROCESSORS;
constexpr u64 INSTRUCTION_LATENCY = 2, REQUEST_LATENCY = 50;
// For each allocation, copy and fill.
constexpr u64 TRANSFER_COST = 1000, BYTES_PER_UNIT = 64;
constexpr u32 SECTOR_BYTES = 32;

static std::vector<u64> sectors_of_step;
static u64 launch_work, launch_latency;

[[gnu::noinline]] void count_access(u64 address, u32 bytes, Access access) {
    for (u64 sector = address / SECTOR_BYTES; sector * SECTOR_BYTES < address + bytes; sector++)
        sectors_of_step.push_back(sector);
    if (access == ATOMIC) current_call->atomics++, launch_work += ATOMIC_WORK;
}

void count_warp_step(Warp& warp, u64 executed) {
    std::sort(sectors_of_step.begin(), sectors_of_step.end());
    u64 sectors = std::unique(sectors_of_step.begin(), sectors_of_step.end()) - sectors_of_step.begin();
    sectors_of_step.clear();
    current_call->warp_instructions += executed;
    current_call->memory_requests += sectors > 0;
    current_call->memory_sectors += sectors;
    launch_work += INSTRUCTION_WORK * executed + SECTOR_WORK * sectors;
    warp.latency += INSTRUCTION_LATENCY * executed + REQUEST_LATENCY * (sectors > 0);
    launch_latency = std::max(launch_latency, warp.latency);
}

void count_launch() {
    current_call->modelled_cost += LAUNCH_COST + std::max(launch_work / WORK_AT_ONCE, launch_latency);
    launch_work = launch_latency = 0;
}

void count_transfer(u64 bytes) {
    current_call->copied_bytes += bytes;
    current_call->modelled_cost += TRANSFER_COST + bytes / BYTES_PER_UNIT;
}
