// Counts what warps do in lockstep, and weighs the counts into the modelled cost.
// The weights are round figures for ranking kernels. They are not fitted to any GPU.
#include <algorithm>
#include <unordered_map>

#include "requests.h"

// A launch costs its overhead, and the larger of its work and its slowest warp's latency.
constexpr u64 LAUNCH_COST = 2000;
constexpr u64 INSTRUCTION_WORK = 1, SECTOR_WORK = 2, ATOMIC_WORK = 8, WORK_AT_ONCE = 4 * MULTIPROCESSORS;
constexpr u64 INSTRUCTION_LATENCY = 2, REQUEST_LATENCY = 50;
// For each allocation, copy and fill.
constexpr u64 TRANSFER_COST = 1000, BYTES_PER_UNIT = 64;

static struct Counters : Observer {
    using Observer::Observer;

    struct { u64 warp_instructions, requests, sectors, atomics, launches, copied_bytes, cost; } total;
    u64 launch_work, launch_latency;
    std::unordered_map<const Warp*, u64> latencies;
    std::vector<u64> sectors_of_step;

    void on_begin(const char*) override { total = {}; }

    void on_end() override {
        add_report(R"({"warp_instructions": %lu, "memory_requests": %lu, "memory_sectors": %lu, "atomics": %lu, )"
                   R"("launches": %lu, "copied_bytes": %lu, "modelled_cost": %lu})", total.warp_instructions,
                   total.requests, total.sectors, total.atomics, total.launches, total.copied_bytes, total.cost);
    }

    void count_transfer(u64 bytes) { total.copied_bytes += bytes, total.cost += TRANSFER_COST + bytes / BYTES_PER_UNIT; }
    void on_allocation(const Region*) override { count_transfer(0); }
    void on_copy(const Region*, const Region*, const void*, u64 bytes) override { count_transfer(bytes); }
    void on_fill(const Region*, u64 bytes) override { count_transfer(bytes); }

    void on_block(Block& block) override {
        for (const Warp& warp : block.warps) latencies[&warp] = 0;
    }

    bool on_access(const MemoryAccess& access) override {
        if (!access.target.region) return true;
        for (u64 sector = access.address / SECTOR_BYTES; sector * SECTOR_BYTES < access.address + access.bytes; sector++)
            sectors_of_step.push_back(sector);
        if (access.kind == ATOMIC) total.atomics++, launch_work += ATOMIC_WORK;
        return true;
    }

    void on_warp_step(const Warp& warp, u64 executed) override {
        std::sort(sectors_of_step.begin(), sectors_of_step.end());
        u64 sectors = std::unique(sectors_of_step.begin(), sectors_of_step.end()) - sectors_of_step.begin();
        sectors_of_step.clear();
        total.warp_instructions += executed, total.requests += sectors > 0, total.sectors += sectors;
        launch_work += INSTRUCTION_WORK * executed + SECTOR_WORK * sectors;
        u64 latency = latencies[&warp] += INSTRUCTION_LATENCY * executed + REQUEST_LATENCY * (sectors > 0);
        launch_latency = std::max(launch_latency, latency);
    }

    void on_launch_end() override {
        total.launches++, total.cost += LAUNCH_COST + std::max(launch_work / WORK_AT_ONCE, launch_latency);
        launch_work = launch_latency = 0;
    }
} counters("Counters");
