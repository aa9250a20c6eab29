// What a harness and the CUDA runtime beneath it, real or emulated, tell each other about one
// call of a candidate.
#pragma once

#include <algorithm>
#include <cstdint>

enum Schedule : uint32_t { ONE_BY_ONE, LOCKSTEP, RANDOM };

// A candidate that is still right when blindfolded does its work on the host.
enum Blindfold : uint32_t {
    SIGHTED,
    NO_KERNELS,  // Launches do nothing.
    NO_INPUT,    // Past a small allowance, only zeros reach the device.
};

#define EACH_COUNTER(X)                                                                      \
    X(thread_instructions) X(warp_instructions) X(memory_requests) X(memory_sectors)        \
    X(atomics) X(launches) X(copied_bytes) X(modelled_cost) X(read_input) X(queued)         \
    X(kernel_nanoseconds) X(withheld_bytes)

struct HostRange {
    const char* begin;
    const char* end;
    bool holds(const void* pointer) const { return pointer >= begin && pointer < end; }
};

struct Call {
    // Set by the harness.
    Schedule schedule;
    Blindfold blindfold;
    uint64_t seed, instruction_budget, allowed_bytes;
    bool counts;         // Count sectors, or on a GPU time the kernels. Both slow the call down.
    bool eager;          // Run device work when it is issued, and not when it is waited for.
    HostRange offsets;   // They are not the input that kernels must read, nor do they pass a blindfold.

    // Set by the runtime.
    volatile bool emulating;  // This time is the emulator's, and not the host code's.
#define DECLARE(name) uint64_t name;
    EACH_COUNTER(DECLARE)
#undef DECLARE

    // Whether this upload is to arrive as zeros.
    bool withholds(const void* from, uint64_t size) {
        if (blindfold != NO_INPUT) return false;
        if (size <= allowed_bytes && !offsets.holds(from)) return allowed_bytes -= size, false;
        auto bytes = static_cast<const char*>(from);
        if (std::any_of(bytes, bytes + size, [](char byte) { return byte; })) withheld_bytes += size;
        return true;
    }
};

#pragma GCC visibility push(default)
extern "C" {
// From the harness.
extern Call* current_call;
// Ends the call. With no `file`, the place is looked for on the host's stack.
[[noreturn]] void fail_call(const char* kind, const char* file, uint32_t line, const char* format, ...)
    __attribute__((format(printf, 4, 5)));

// From the runtime. `beneath` is the library that it wraps, if any.
void open_runtime(void* beneath);
void begin_call();
void end_call();  // After the labels are taken: work that is still queued may yet go wrong.
}
#pragma GCC visibility pop
