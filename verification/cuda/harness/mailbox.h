// The memory that the supervisor and the worker share, and how they take turns at it.
//
// Only the worker loads the library. Only the supervisor has the clock, the calls still to come
// and the channel for results. Neither knows the right outputs.
#pragma once

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>

#include "call.h"

// In the order of a call. The supervisor sets OFFERED, GO and TAKEN, and the worker the others.
enum class Phase { STARTING, DONE, OFFERED, READY, GO, RETURNED, TAKEN, LEAVING, FAULT };

struct Fault {
    char kind[16], file[256], message[1024];
    uint32_t line;
    uint64_t stack[16];  // Offsets within the library, up to a 0.
};

struct Mailbox {
    std::atomic<Phase> phase;
    Call call;
    Fault fault;
    int returned;
    size_t report_bytes;
    char reports[1 << 20];
    alignas(64) char arrays[];
};

using Clock = std::chrono::steady_clock;

// Between two looks at the phase. While a call is timed, neither side may be asleep.
inline void pause_polling(bool timed, Clock::duration waited) {
    if (timed || waited < std::chrono::microseconds(50)) sched_yield();
    else usleep(std::min<long>(waited / std::chrono::microseconds(8), 2000));
}

[[noreturn]] void work(Mailbox&, const char* library, const char* runtime, const char* beneath);
