// What one warp's access costs, by the rules in NVIDIA's guides to CUDA and to Nsight Compute.
#pragma once

#include <algorithm>

#include "machine.h"

constexpr u32 SECTOR_BYTES = 32, LINE_BYTES = 128, BANKS = 32;

struct Request {
    u32 lanes, bytes;
    u64 addresses[32];  // By lane.

    // The lanes' addresses in ascending order. Returns their number.
    u32 sorted(u64* into, u32 among = ~0u) const {
        u32 count = 0;
        EACH_LANE(lane, lanes & among) into[count++] = addresses[lane];
        if (!std::is_sorted(into, into + count)) std::sort(into, into + count);
        return count;
    }

    bool is_aligned_to(u32 size) const {
        EACH_LANE(lane, lanes) if (addresses[lane] % size) return false;
        return true;
    }

    // The distance between the first two lanes that differ.
    u64 stride() const {
        u64 first = addresses[__builtin_ctz(lanes)];
        EACH_LANE(lane, lanes) if (addresses[lane] != first) return std::abs(s64(addresses[lane] - first));
        return 0;
    }
};

struct Sectors {
    u32 count, ideal, lines;
    u64 numbers[32];
    u32 repeats[32];  // In each, the most lanes that have one address.

    explicit Sectors(const Request& request) : count(0), lines(0) {
        u64 sorted[32];
        u32 lanes = request.sorted(sorted), distinct = 0, run = 0;
        for (u32 at = 0; at < lanes; at++) {
            auto is_new = [&](u32 size) { return !at || sorted[at] / size != sorted[at - 1] / size; };
            distinct += is_new(1), lines += is_new(LINE_BYTES), run = is_new(1) ? 1 : run + 1;
            if (is_new(SECTOR_BYTES)) repeats[count] = 0, numbers[count++] = sorted[at] / SECTOR_BYTES;
            repeats[count - 1] = std::max(repeats[count - 1], run);
        }
        ideal = (distinct * request.bytes + SECTOR_BYTES - 1) / SECTOR_BYTES;
    }
};

// A pass serves 128 bytes of the lanes' own: a warp of words, half a warp of 8 bytes, or a quarter of
// 16. Where lanes read the same address in pairs, it serves twice as many. An H100 does not so for stores.
static inline u32 lanes_in_a_pass(const Request& request, bool may_pair) {
    auto are_paired = [&](u32 distance) {
        EACH_LANE(lane, request.lanes)
            if (request.lanes >> (lane ^ distance) & 1 && request.addresses[lane] != request.addresses[lane ^ distance]) return false;
        return true;
    };
    return request.bytes <= 4 ? 32 : LINE_BYTES / request.bytes * (may_pair && (are_paired(1) || are_paired(2)) ? 2 : 1);
}

struct Wavefronts {
    u32 count, ideal;

    // Lanes that want the same word share it, unless they update it atomically.
    Wavefronts(const Request& request, bool may_pair, bool shares_words) : count(0), ideal(0) {
        u32 width = lanes_in_a_pass(request, may_pair), words = std::max(request.bytes / 4, 1u);
        for (u32 first = 0; first < 32; first += width) {
            u64 sorted[32];
            u8 in_bank[BANKS] = {}, most = 0;
            u32 lanes = request.sorted(sorted, ((1ull << width) - 1) << first);
            for (u32 at = 0; at < lanes; at++)
                if (!at || !shares_words || sorted[at] / 4 != sorted[at - 1] / 4) most = std::max(most, ++in_bank[sorted[at] / 4 % BANKS / words]);
            count += most, ideal += lanes > 0;
        }
    }
};
