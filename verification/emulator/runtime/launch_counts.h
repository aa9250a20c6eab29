// What the profiler has counted for some like launches, and its report. Every count is of the whole
// grid: what a sampled block does is weighted by the blocks that it stands for.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "warp_trace.h"

constexpr u32 REUSE_BINS = 32;

struct SiteCounts {
    double runs, lanes;
    double units, ideal_units;  // Sectors of global memory, and otherwise wavefronts.
    double lines;               // Of 128 bytes, in global memory.
    double repeats;             // Of one address within a request, for atomics.
    double merged[2];           // The wavefronts if ptxas loads 8 or 16 bytes here. Negative if it cannot.
    double first_reads;         // Of a sector by its block.
    double rereads[REUSE_BINS]; // By the logarithm of the instructions that the warp has run in between.
    double followed;            // The sectors that those two are taken from.
    u64 stride;
    u32 bytes;
    bool is_unknown, followed_together;
    const char* array;
};

struct Extent { u64 low = ~0ull, high = 0; };

struct AllocationCounts {
    u64 size;
    double sectors[2];  // That blocks read for the first time, and that they write.
    Extent extent;
    u64 reach;  // How far a block has gone back behind the highest address of those before it.
};

struct LaunchCounts {
    const Function* kernel;
    Grid grid;
    double launches, traced_launches, blocks;
    bool is_sampled, is_steered;
    double cycles, waits;  // Of each block's slowest warp, summed.
    u64 longest_cycles, longest_waits;
    double hottest_slice;  // Its atomic updates, one after another.
    std::map<u64, SiteCounts> sites;  // By their steps' rank.
    std::map<u64, AllocationCounts> allocations;

    void report(std::set<u32>& described) const {
        std::string rows, extents;
        for (auto& [rank, counts] : sites) {
            u32 number = u32(rank >> 4);
            if (described.insert(number).second) describe(number);
            rows += text(R"(%s{"site": %u, "runs": %.15g, "lanes": %.15g%s})", rows.empty() ? "" : ", ", number, counts.runs, counts.lanes, access(rank, counts).c_str());
        }
        for (auto& [id, each] : allocations)
            extents += text(R"(%s{"id": %lu, "size": %lu, "read": %.15g, "written": %.15g, "span": %lu, "reach": %lu})", extents.empty() ? "" : ", ", id, each.size,
                            each.sectors[0] * SECTOR_BYTES, each.sectors[1] * SECTOR_BYTES, each.extent.high - each.extent.low, each.reach);
        add_report(R"({"launch": %s, "symbol": %s, "launches": %.15g, "traced_launches": %.15g, "blocks": %.15g, "threads": %u, "registers": %u, "shared_bytes": %u, )"
                   R"("is_sampled": %d, "is_steered": %d, "cycles": %.15g, "waits": %.15g, "longest_cycles": %lu, "longest_waits": %lu, "hottest_slice": %.15g, )"
                   R"("sites": [%s], "allocations": [%s]})",
                   as_json(plain_name(kernel->name)).c_str(), as_json(kernel->name).c_str(), launches, traced_launches, blocks, volume(grid.ntid), kernel->registers,
                   kernel->shared_bytes + grid.dynamic_smem_size, is_sampled, is_steered, cycles, waits, longest_cycles, longest_waits, hottest_slice, rows.c_str(), extents.c_str());
    }

  private:
    static void describe(u32 number) {
        const Site& site = module.sites[number];
        add_report(R"({"site": %u, "file": %s, "line": %u, "opcode": "%s", "form": %d, "next_word": %u, "is_strong": %d, "mix": %s})", number,
                   as_json(site.file ?: "").c_str(), site.line, site.opcode ?: "", site.form, site.next_word, site.ordering != WEAK, site.mix ?: "[]");
    }

    static std::string access(u64 rank, const SiteCounts& counts) {
        static const char *spaces[] = {"", "global", "shared", "local"}, *kinds[] = {"load", "store", "atomic"};
        if (rank % 4 == NO_SPACE) return "";
        std::string rereads;
        double scale = counts.followed ? counts.units / counts.followed : 1;
        for (u32 bin = 0; bin < REUSE_BINS; bin++)
            if (counts.rereads[bin]) rereads += text("%s[%u, %.15g]", rereads.empty() ? "" : ", ", (1u << bin) - 1, scale * counts.rereads[bin]);
        return text(R"(, "space": "%s", "kind": "%s", "bytes": %u, "units": %.15g, "ideal_units": %.15g, "lines": %.15g, "repeats": %.15g, "merged": [%.15g, %.15g], )"
                    R"("first_reads": %.15g, "rereads": [%s], "stride": %lu, "is_unknown": %d, "array": %s)",
                    spaces[rank % 4], kinds[rank / 4 % 4], counts.bytes, counts.units, counts.ideal_units, counts.lines, counts.repeats, counts.merged[0], counts.merged[1],
                    scale * counts.first_reads, rereads.c_str(), counts.stride, counts.is_unknown, as_json(counts.array ? plain_name(counts.array) : "").c_str());
    }
};
