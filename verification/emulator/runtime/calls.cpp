// Calls of device functions, and those that CUDA itself provides.
#include <driver_types.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "machine.h"

constexpr u32 DEEPEST_CALL = 200'000, GAP_BETWEEN_FRAMES = 1024;

static u8* local_of(Frame* frame) { return reinterpret_cast<u8*>(frame) + frame->function->local.offset; }

static void pass(u8* to, const Frame& taker, const u8* from, const Frame& giver, u32 bytes) {
    memcpy(to, from, bytes);
    if (module.checks) memcpy(to + written_offset(*taker.function), from + written_offset(*giver.function), bytes);
}

void enter_function(Thread* thread, u64 address, u8* const* arguments, u32 count, u8* result) {
    Lane& lane = lane_of(thread);
    u64 index = address - FUNCTION_WINDOW;
    if (index >= module.function_count || module.functions[index].parameter_count != count)
        fatal_fault(lane, OUT_OF_BOUNDS, "calls through a pointer that is no device function's");
    if (lane.depth == DEEPEST_CALL) fatal_fault(lane, OUT_OF_BOUNDS, "overflows its stack");
    const Function& function = module.functions[index];
    Frame *caller = lane.frame, *frame = static_cast<Frame*>(calloc(1, function.frame_bytes));
    if (!frame) fatal_fault(lane, OUT_OF_BOUNDS, "overflows its stack");
    u32 base = (caller->local_base + caller->function->local.size + GAP_BETWEEN_FRAMES) / 256 * 256;
    *frame = {&function, caller, result, lane.site, base};
    if (!module.checks) memset(local_of(frame), poison, function.local.size);
    for (u32 i = 0; i < count; i++) pass(local_of(frame) + function.parameters[i].offset, *frame, arguments[i], *caller, function.parameters[i].size);
    lane.frame = frame, lane.site = function.entry, lane.depth++;
}

void leave_function(Thread* thread) {
    Lane& lane = lane_of(thread);
    Frame* frame = lane.frame;
    Span result = frame->function->result;
    if (frame->result) pass(frame->result, *frame->caller, local_of(frame) + result.offset, *frame, result.size);
    if (u64(lane.idling_in) - u64(frame) < frame->function->frame_bytes) lane.idling_in = nullptr;
    lane.frame = frame->caller, lane.site = frame->return_site, lane.depth--;
    free(frame);
}

static std::string string_at(Thread* thread, u64 address) {
    std::string found;
    while (char next = *read_bytes(lane_of(thread), address++, 1).bytes) found += next;
    return found;
}

s32 device_vprintf(Thread* thread, u64 format_address, u64 arguments) {
    auto next = [&](auto value) {
        arguments = (arguments + sizeof value - 1) / sizeof value * sizeof value + sizeof value;
        memcpy(&value, read_bytes(lane_of(thread), arguments - sizeof value, sizeof value).bytes, sizeof value);
        return value;
    };
    std::string format = string_at(thread, format_address);
    s32 count = 0;
    for (const char* at = format.c_str(); *at; at++) {
        size_t length = *at == '%' ? strspn(at + 1, "-+ #0123456789.hlz") + 1 : 0;
        if (!length || !at[length] || !strchr("diouxXcpeEfFgGaAs", at[length])) {
            putchar(*at);
            at += length == 1 && at[1] == '%';
            continue;
        }
        std::string field(at, length + 1);
        at += length, count++;
        if (*at == 's') printf(field.c_str(), string_at(thread, next(u64())).c_str());
        else if (strchr("eEfFgGaA", *at)) printf(field.c_str(), next(double()));
        else if (field.find_first_of("lzp") != field.npos) printf(field.c_str(), next(u64()));
        else printf(field.c_str(), next(u32()));
    }
    return count;
}

u64 device_malloc(Thread* thread, u64 bytes) {
    thread->effects++;
    Region* region = allocate(bytes, false);
    if (region && module.checks) region->made_at = place_of(lane_of(thread)), region->is_owned = true;
    return region ? region->base : 0;
}

void device_free(Thread* thread, u64 address) {
    if (!address) return;
    Region* region = region_near(address);
    if (!region || region->freed || region->base != address)
        return fault(lane_of(thread), region && region->freed ? USE_AFTER_FREE : OUT_OF_BOUNDS, "frees what is not allocated");
    thread->effects++, thread->watched = nullptr;
    release(*region, place_of(lane_of(thread)));
}

// As on a GPU, the error stays, and every later call returns it.
static void fail_thread(Thread* thread, cudaError_t error, const std::string& what) {
    fault(lane_of(thread), ASSERTION, what);
    sticky_error = sticky_error ?: error;
    end_thread(thread);
}

void device_assertion(Thread* thread, u64 text_address) {
    fail_thread(thread, cudaErrorAssert, "fails the assertion " + string_at(thread, text_address));
}

void device_trap(Thread* thread) {
    fail_thread(thread, cudaErrorLaunchFailure, running->cooperative ? "traps"
                : "traps, as a grid barrier does in a kernel that cudaLaunchCooperativeKernel did not launch");
}
