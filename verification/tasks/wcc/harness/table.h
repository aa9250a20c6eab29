// The memory that the referee and the worker share, and how they take turns at it.
//
// Only the worker loads the candidate. Only the referee has the clock, the graphs still to come
// and the channel for results. Neither knows the right labels.
#pragma once

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>

#include "call.h"

// In the order of a call. The referee sets OFFERED, GO and TAKEN, and the worker the others.
enum class Turn { STARTING, DONE, OFFERED, READY, GO, RETURNED, TAKEN, LEAVING, FAULT };

struct Fault {
    char kind[16], file[256], message[1024];
    uint32_t line;
    uint64_t stack[16];  // Offsets within the candidate's library, up to a 0.
};

struct Table {
    std::atomic<Turn> turn;
    Call call;
    bool timed, keeps_process;
    int vertices, *row_ptr, *col_idx, *labels;
    Fault fault;
    int arrays[];
};

using Clock = std::chrono::steady_clock;

// Between two looks at the turn. While a call is timed, neither side may be asleep.
inline void rest(bool timed, Clock::duration waited) {
    if (timed || waited < std::chrono::microseconds(50)) sched_yield();
    else usleep(std::min<long>(waited / std::chrono::microseconds(8), 2000));
}

[[noreturn]] void referee(Table&, int results);
[[noreturn]] void work(Table&, const char* candidate, const char* runtime, const char* beneath);
