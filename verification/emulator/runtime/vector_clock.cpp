#include "vector_clock.h"

VectorClock::VectorClock(u32 agent, u32 level, u32 time, VectorClock low, VectorClock high) {
    u32 latest = std::max({time, low ? low.root->latest : 0, high ? high.root->latest : 0});
    root = new Node{1, u32(u64(agent) >> level << level), level, time, latest, {std::move(low), std::move(high)}};
}

void VectorClock::drop() {
    if (!--root->references) delete root;
}

VectorClock VectorClock::joined(const VectorClock& wide, const VectorClock& narrow) {
    if (!narrow || wide.root == narrow.root) return wide;
    if (!wide || wide.root->level < narrow.root->level) return joined(narrow, wide);
    const Node &a = *wide.root, &b = *narrow.root;
    if (!a.holds(b.first)) {
        u32 level = 32 - __builtin_clz(a.first ^ b.first);
        return a.first < b.first ? VectorClock(a.first, level, 0, wide, narrow) : VectorClock(a.first, level, 0, narrow, wide);
    }
    if (b.latest <= a.time) return wide;

    bool is_same_range = a.level == b.level;
    u32 time = is_same_range ? std::max(a.time, b.time) : a.time;
    VectorClock halves[2];
    for (u32 half : {0, 1}) {
        halves[half] = is_same_range ? joined(a.halves[half], b.halves[half])
                       : half == a.half_of(b.first) ? joined(a.halves[half], narrow) : a.halves[half];
        if (halves[half] && halves[half].root->latest <= time) halves[half] = {};
    }
    auto equals = [&](const Node& node) { return node.time == time && node.halves[0].root == halves[0].root && node.halves[1].root == halves[1].root; };
    if (equals(a)) return wide;
    return is_same_range && equals(b) ? narrow : VectorClock(a.first, a.level, time, std::move(halves[0]), std::move(halves[1]));
}
