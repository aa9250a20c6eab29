// A vector clock: for each agent, the time up to which its actions are known to have happened.
//
// It is a persistent Patricia trie, whose nodes give one time to a whole range of agents such as a
// warp or a block. Copies share nodes, so a join costs only as much as its clocks differ.
#pragma once

#include <algorithm>
#include <utility>

#include "device.h"

class VectorClock {
public:
    VectorClock() = default;
    // For the 2^level agents around this one.
    VectorClock(u32 agent, u32 level, u32 time) : VectorClock(agent, level, time, {}, {}) {}
    VectorClock(const VectorClock&);
    VectorClock(VectorClock&& other) : root(std::exchange(other.root, nullptr)) {}
    VectorClock& operator=(VectorClock other) { return std::swap(root, other.root), *this; }
    ~VectorClock() { if (root) drop(); }

    explicit operator bool() const { return root; }
    u32 operator[](u32 agent) const;
    void operator|=(const VectorClock& other) { if (other.root && other.root != root) *this = joined(*this, other); }

private:
    struct Node;
    Node* root = nullptr;

    VectorClock(u32 agent, u32 level, u32 time, VectorClock low, VectorClock high);
    void drop();
    static VectorClock joined(const VectorClock&, const VectorClock&);
};

struct VectorClock::Node {
    u32 references, first, level;
    u32 time, latest;  // That of all its agents, and the highest that any of them has.
    VectorClock halves[2];

    bool holds(u32 agent) const { return !(u64(agent ^ first) >> level); }
    u32 half_of(u32 agent) const { return level ? agent >> (level - 1) & 1 : 0; }
};

inline VectorClock::VectorClock(const VectorClock& other) : root(other.root) { if (root) root->references++; }

inline u32 VectorClock::operator[](u32 agent) const {
    u32 time = 0;
    for (Node* node = root; node && node->holds(agent); node = node->halves[node->half_of(agent)].root) time = std::max(time, node->time);
    return time;
}
