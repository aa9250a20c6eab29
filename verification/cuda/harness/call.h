// One call of a library's function, as the harness and the CUDA runtime beneath it, real or
// emulated, both see it.
#pragma once

#include <cstdint>

enum Schedule : uint64_t { ONE_BY_ONE, LOCKSTEP, RANDOM };

struct Argument {
    enum : uint64_t { NUMBER, ARRAY, OUTPUT } kind;
    uint64_t value, bytes;  // The value of an array is its address.
    char name[32];
};

// call.py packs this.
struct Call {
    Schedule schedule;
    uint64_t seed, instruction_budget, host_milliseconds, timed, keeps_process;
    uint64_t eager;  // Run device work when it is issued, and not when it is waited for.
    char function[256];
    char observers[256];  // Each is a line break, its name, a colon and its settings.
    Argument arguments[6];

    // Set by the emulator.
    volatile uint64_t emulating;  // This time is not the host code's.
    uint64_t queued;              // How much device work has been put off.
};

#pragma GCC visibility push(default)
extern "C" {
// From the harness.
extern Call* current_call;
// Adds a JSON object to the call's result.
void add_report(const char* format, ...) __attribute__((format(printf, 1, 2)));
// Ends the call. With no `file`, the place is looked for on the host's stack.
[[noreturn]] void fail_call(const char* kind, const char* file, uint32_t line, const char* format, ...)
    __attribute__((format(printf, 4, 5)));

// From the runtime. `beneath` is the library that it wraps, if any.
void open_runtime(void* beneath);
void prepare_call();  // Before the library is loaded, since its constructors may call CUDA.
void begin_call();
void end_call();  // After the outputs are taken: work that is still queued may yet go wrong.
}
#pragma GCC visibility pop
