// The observer that ends a call at a bad access. It keeps the emulator's own memory safe, so it
// sees every access before any other observer does, and is called directly to be inlined.
#pragma once

#include "machine.h"

[[noreturn, gnu::cold, gnu::noinline]] static void refuse(const Lane& lane, AccessKind kind, u32 bytes, const char* where) {
    const char* verb = kind == READ ? "reads" : kind == WRITE ? "writes" : "atomically updates";
    fault(lane, "memory", text("%s %u bytes %s", verb, bytes, where));
}

[[noreturn, gnu::cold, gnu::noinline]] static void overrun(const Lane& lane, AccessKind kind, u32 bytes, s64 offset, u64 size, const char* name) {
    bool is_poison = offset / bytes == s32(POISON * 0x01010101u);
    refuse(lane, kind, bytes, text("out of bounds, at offset %ld of %s of %lu bytes%s", offset, name ?: "an allocation", size,
                                   is_poison ? "; the index was read from memory that nobody wrote" : "").c_str());
}

static struct BoundsChecker final : Observer {
    using Observer::Observer;

    bool on_access(const MemoryAccess& access) override {
        auto& [lane, kind, address, bytes, alignment, target] = access;
        if (target.invalid) refuse(lane, kind, bytes, target.invalid);
        if (target.offset < 0 || u64(target.offset) + bytes > target.size) overrun(lane, kind, bytes, target.offset, target.size, target.name);
        if (address & (alignment - 1)) refuse(lane, kind, bytes, "at a misaligned address");
        return true;
    }
} bounds_checker("BoundsChecker");
