// The one source of chance, so that a seed replays a run exactly. It is SplitMix64.
#include "machine.h"

constexpr u64 RANDOM_STEP = 0x9e3779b97f4a7c15ull;

static u64 random_state;

void seed_random(u64 seed) { random_state = seed; }

u64 random_bits_in(u32 draws) {
    u64 bits = random_state + draws * RANDOM_STEP;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9ull;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebull;
    return bits ^ bits >> 31;
}

u64 random_bits() { return random_state += RANDOM_STEP, random_bits_in(0); }

u32 random_below(u32 limit) { return (random_bits() >> 32) * limit >> 32; }
