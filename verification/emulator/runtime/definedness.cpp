// Accesses that carry each value's undefined bits to and from memory, and the uses that are faults.
//
// An undefined value may be copied anywhere. It must not decide a branch or an address, and a
// result that was computed from it must not reach global memory.
#include <cstring>

#include "targets.h"

CachedWord cached_words[1 << (SHARED_RANK_SHIFT - 2)];
u32 block_key, warp_key;

alignas(32) static u8 ALL_ZEROS[32];
alignas(32) static u64 ALL_ONES[4] = {~0ull, ~0ull, ~0ull, ~0ull};
static u8* const ALL_WRITTEN = reinterpret_cast<u8*>(ALL_ONES);

static inline bool is_written(const u8* written, u32 bytes) { return !memcmp(written, ALL_WRITTEN, bytes); }

static inline bool holds_computed(const u8* written, u32 bytes) { return memchr(written, u8(~COMPUTED), bytes); }

static inline u8* written_of(const Target& target) {
    if (target.written) return target.written + target.offset;
    bool is_fresh = target.region && *reinterpret_cast<u64*>(u64(target.start + target.offset) & ~7ull) == UNWRITTEN_BY_HOST;
    return is_fresh && module.checks ? ALL_ZEROS : ALL_WRITTEN;
}

// A value that was computed from an unwritten one has its origin further back.
[[gnu::cold, gnu::noinline]] static void note_origin(Lane& lane, u64 address, const u8* written, u32 bytes) {
    auto& origin = details_of(lane).origin;
    if (!origin.place.line || !holds_computed(written, bytes)) origin = {place_of(lane), UNINITIALIZED, target_of(lane, address)};
}

[[gnu::cold, gnu::noinline]] static void report_use(Lane& lane, u32 variant, const char* use) {
    auto& origin = details_of(lane).origin;
    bool is_read = origin.target.start, is_known = origin.place.file || origin.place.stack;
    add_finding(origin.kind ?: UNINITIALIZED, variant, place_of(lane), origin.place, [&]() -> Finding {
        std::string who = text("in %s, %s ", plain_name(running_kernel->name).c_str(), thread_name(lane.id, grid, block_bits).c_str());
        if (!is_known) return {who + use + " a variable that was never assigned", "", "Give the variable a value on every path", {"used here"}};
        if (is_read) return {who + use + " a value that nobody wrote", "The last such value that it read was at " + byte_name(origin.target),
                             "Write or clear that memory first", {"used here", "read here"}};
        const char* why = origin.kind == BARRIER ? "the shuffle's mask leaves out" : "has exited, or does not exist";
        return {who + use + " an undefined value", text("A shuffle took it from lane %u, which %s", origin.source_lane, why),
                "Let every lane that is read take part in the shuffle", {"used here", "shuffled here"}};
    });
}

void undefined_use(Thread* thread, u32 site, bool as_address) {
    Lane& lane = lane_of(thread);
    lane.site = site, lane.is_steered = lane.block->is_steered = true;
    lane.has_unknown_address |= as_address;
    if (!values_are_unknown) report_use(lane, as_address, as_address ? "makes an address from" : "branches on");
}

// Once reported, the result counts as written, or each later use would be reported too.
void check_stored(Lane& lane, const Target& target, const u8* written, u32 bytes) {
    if (!target.region || !holds_computed(written, bytes) || values_are_unknown) return;
    report_use(lane, 2, "stores in global memory a result that it computed from");
    if (target.written) memset(target.written + target.offset, 0xff, bytes);
}

[[gnu::always_inline]] static inline void cache(const Target& target, u32 bytes, u32 key) {
    for (u32 word = 0; word < bytes / 4; word++) cached_words[target.address / 4 + word] = {key, reinterpret_cast<u32*>(target.view().bytes)[word]};
}

// These two are inlined for each size, and build no `MemoryAccess` unless somebody is to see it.
[[gnu::always_inline]] static inline View read_sized(Lane& lane, u64 address, u32 bytes) {
    Target target = target_of(lane, address);
    if (!BoundsChecker::is_sound(target, address, bytes, bytes)) return checked_target(lane, READ, address, bytes, bytes), View{ALL_ZEROS, ALL_WRITTEN};
    View view = {target.start + target.offset, written_of(target)};
    u32 key = block_key;
    if (!access_observers.empty()) {
        MemoryAccess access = {lane, READ, address, bytes, bytes, target, MemoryAccess::THREAD, nullptr, key};
        tell_observers(access), key = access.key;
    }
    if (!is_written(view.written, bytes)) note_origin(lane, address, view.written, bytes);
    else if (target.block == lane.block && module.checks && key) cache(target, bytes, key);
    if (!target.name && module.checks) watch(&lane, view.bytes);
    return view;
}

[[gnu::always_inline]] static inline void write_sized(Lane& lane, u64 address, u32 bytes, const void* values, const void* undefined) {
    Target target = target_of(lane, address);
    if (!BoundsChecker::is_sound(target, address, bytes, bytes)) return void(checked_target(lane, WRITE, address, bytes, bytes));
    if (!access_observers.empty()) tell_observers({lane, WRITE, address, bytes, bytes, target, MemoryAccess::THREAD, static_cast<const u8*>(values), 0});
    View view = target.view();
    if (memcmp(view.bytes, values, bytes)) memcpy(view.bytes, values, bytes), lane.effects++, progress++;
    bool is_defined = !undefined || !memcmp(undefined, ALL_ZEROS, bytes);
    if (is_defined && bytes >= 4 && target.block == lane.block && module.checks && access_observers.empty()) cache(target, bytes, block_key);
    else forget_cached(target, bytes);
    if (is_defined) return void(view.written && memset(view.written, 0xff, bytes));
    u8 written[32];
    for (u32 index = 0; index < bytes; index++) written[index] = ~static_cast<const u8*>(undefined)[index];
    if (view.written) memcpy(view.written, written, bytes);
    check_stored(lane, target_of(lane, address), written, bytes);
}

static inline u8* cached_bytes(const Lane& lane, u32 address, u32 bytes) {
    if (address % bytes || address >> SHARED_RANK_SHIFT) return nullptr;
    for (u32 word = 0; 4 * word < bytes; word++)
        if (u32 key = cached_words[address / 4 + word].key; key != block_key && key != warp_key) return nullptr;
    const SharedWindow& window = shared_windows[address >> SHARED_SLOT_SHIFT];
    return lane.block->shared + window.offset + (address - window.first);
}

Value read_shared_word(Thread* thread, u32 site, u32 address) {
    thread->site = site;
    View view = read_sized(lane_of(thread), SHARED_WINDOW | address, 4);
    return {*reinterpret_cast<u32*>(view.bytes), ~*reinterpret_cast<u32*>(view.written)};
}

#define DEFINE_ACCESSES(size)                                                                          \
    [[gnu::noinline]] View read_##size(Thread* thread, u32 site, u64 address) {                        \
        return thread->site = site, read_sized(lane_of(thread), address, size);                        \
    }                                                                                                  \
    View read_shared_##size(Thread* thread, u32 site, u32 address) {                                   \
        if (u8* found = cached_bytes(lane_of(thread), address, size)) return {found, ALL_WRITTEN};     \
        return read_##size(thread, site, SHARED_WINDOW | address);                                     \
    }                                                                                                  \
    void write_##size(Thread* thread, u32 site, u64 address, const void* values, const void* undefined) { \
        thread->site = site, write_sized(lane_of(thread), address, size, values, undefined);           \
    }
EACH_ACCESS_SIZE(DEFINE_ACCESSES)

View read_bytes(Lane& lane, u64 address, u32 bytes) { return read_sized(lane, address, bytes); }
void write_bytes(Lane& lane, u64 address, u32 bytes, const void* values, const void* undefined) { write_sized(lane, address, bytes, values, undefined); }

Update checked_update(Thread* thread, u32 site, u64 address, u32 bytes, u64 undefined, bool exchanges) {
    alignas(16) static u8 nowhere[16];
    Lane& lane = lane_of(thread);
    lane.site = site;
    Target target = checked_target(lane, ATOMIC, address, bytes, bytes);
    if (!target.start) return {memset(nowhere, 0, sizeof nowhere), 0};
    u8 *found = target.start + target.offset, *written = written_of(target);
    watch(thread, found);
    if (!undefined && is_written(written, bytes)) return {found, 0};

    u64 before = ~0ull;
    memcpy(&before, written, std::min(bytes, 8u));
    if (~before) note_origin(lane, address, written, bytes);
    u64 after[2] = {~(exchanges ? undefined : COMPUTED), after[0]};
    if (target.written) memcpy(written, after, bytes);
    check_stored(lane, target, reinterpret_cast<u8*>(after), bytes);
    return {found, target.region && !exchanges ? 0 : ~before};
}
