// Chooses the clusters of a launch that are profiled, and those that run at all.
#pragma once

#include <algorithm>

#include "machine.h"

// Budgets are in thread-instructions.
struct BlockChoice {
    static constexpr u64 MOST_SAMPLES = 48, FEWEST_SAMPLES = 2;

    u64 traced_budget;  // For each launch.
    u64 run_budget;     // For all of them together. Past it, only the samples run.
    bool has_skipped;

    void begin() { samples.clear(), ended = spent = 0; }
    bool is_sampling() const { return !samples.empty(); }

    // How many clusters this one stands for.
    double weight_of(u64 cluster) const {
        return !is_sampling() || cluster < first_sampled ? 1 : std::binary_search(samples.begin(), samples.end(), cluster) ? weight : 0;
    }

    // Those that have ended tell what the rest will cost.
    void note_end(u64 cost) {
        ended++, spent += cost;
        u64 left = u64(grid.nclusterid.x) * grid.nclusterid.y * grid.nclusterid.z - started_clusters;
        double each = double(spent) / ended, rest = each * left;
        if (is_sampling() || left <= FEWEST_SAMPLES || spent + rest <= traced_budget) return;
        u64 count = std::min(left, std::clamp<u64>(traced_budget / each, FEWEST_SAMPLES, MOST_SAMPLES));
        first_sampled = started_clusters, weight = double(left) / count;
        // One from each stretch. The golden ratio keeps them from falling into one column of a grid.
        for (u64 index = 0; index < count; index++) {
            u64 start = left * index / count, length = left * (index + 1) / count - start;
            samples.push_back(first_sampled + start + ((index + 1) * 40503 % 65536) * length / 65536);
        }
        if (rest <= run_budget) return void(run_budget -= rest);
        has_skipped = values_are_unknown = true;
        sampled_clusters.resize(started_clusters);
        sampled_clusters.insert(sampled_clusters.end(), samples.begin(), samples.end());
    }

  private:
    std::vector<u64> samples;
    u64 ended, spent, first_sampled;
    double weight;
};
