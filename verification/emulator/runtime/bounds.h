// The observer that refuses a bad access. It keeps the emulator's own memory safe, so it sees every
// access before any other observer does, and is called directly to be inlined.
#pragma once

#include "machine.h"

constexpr u32 MOST_BAD_ACCESSES = 100'000;  // By one thread. Its loop may never end.
constexpr char THROUGH_NULL[] = "through a null pointer", WAS_FREED[] = "in an allocation that was freed";

[[gnu::cold, gnu::noinline]] static void refuse(Lane& lane, AccessKind kind, u64 address, u32 bytes, u32 alignment, Target target) {
    const Region* region = target.region;
    s64 before = -target.offset, beyond = target.offset + bytes - target.size;
    Kind found = target.invalid == WAS_FREED ? USE_AFTER_FREE : target.invalid || before > 0 || beyond > 0 ? OUT_OF_BOUNDS : MISALIGNED;
    if (++details_of(lane).bad_accesses > MOST_BAD_ACCESSES) fail_call("stopped", "", 0, "one thread made more than 100,000 bad accesses");

    std::string where = target.invalid ?: "", reason;
    std::string within = !target.invalid || found == USE_AFTER_FREE ? text("at offset %ld of %s", target.offset, name_of(target).c_str()) : "";
    if (found == USE_AFTER_FREE && module.checks) where = within + ", which was freed at " + mention(region->freed_at);
    if (found == MISALIGNED) where = "at a misaligned address, " + within, reason = text("It must be a multiple of %u bytes, and is %lu past one", alignment, address % alignment);
    if (target.invalid == THROUGH_NULL) reason = failed_allocation_hint();
    if (found == OUT_OF_BOUNDS && !target.invalid) {
        std::string distance = before > 0 ? text("%ld bytes before its start", before)
                               : beyond >= bytes ? text("%ld bytes past its end", beyond - bytes) : text("the last %ld of them past its end", beyond);
        where = "out of bounds, " + within + ", " + distance;
        if (target.offset / bytes == s32(poison * 0x01010101u)) where += "; the index was read from memory that nobody wrote";
    }
    const char* verb = kind == READ ? "reads" : kind == WRITE ? "writes" : "atomically updates";
    fault(lane, found, text("%s %u bytes %s", verb, bytes, where.c_str()), reason);
}

static struct BoundsChecker final : Observer {
    using Observer::Observer;

    static bool is_sound(const Target& target, u64 address, u32 bytes, u32 alignment) {
        return !target.invalid && target.offset >= 0 && u64(target.offset) + bytes <= target.size && !(address & (alignment - 1));
    }

    // Returns whether the access may be made.
    bool on_access(const MemoryAccess& access) override {
        if (is_sound(access.target, access.address, access.bytes, access.alignment)) return true;
        return refuse(access.lane, access.kind, access.address, access.bytes, access.alignment, access.target), false;
    }
} bounds_checker("BoundsChecker");
