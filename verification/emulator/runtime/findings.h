// What went wrong, and where. Each distinct finding is kept once, with a count.
#pragma once

#include <mutex>
#include <string>

#include "device.h"

enum Kind { RACE, UNINITIALIZED, OUT_OF_BOUNDS, MISALIGNED, USE_AFTER_FREE, BARRIER, DEADLOCK, ASSERTION, API_ERROR, LEAK };

// A line of device code; or else the host's stack, by its number.
struct Where { const char* file; u32 line, stack; };

struct Finding {
    std::string summary, reason, remedy;
    std::string labels[2];  // What happens at each of its places.
    bool is_warning;
};

extern std::recursive_mutex findings_mutex;  // A timeout reports them from another thread.

// Null unless it is the first of its kind and variant at these places.
Finding* count_finding(Kind, u32 variant, Where first, Where second);

// Only the first is described, as most findings come thousands of times.
template <class Describe>
void add_finding(Kind kind, u32 variant, Where first, Where second, Describe describe) {
    std::lock_guard lock(findings_mutex);
    if (Finding* found = count_finding(kind, variant, first, second)) *found = describe();
}

// Those that are new, and the counts that have changed.
void report_findings();
void forget_findings();
inline bool ignores_findings;  // From here on they could be our doing.
// A limit of ours that the result must mention. Each is reported once.
void add_note(const std::string&);

u32 host_stack();
// In a message, this stands for a file and line.
std::string mention(Where);
std::string text(const char* format, ...) __attribute__((format(printf, 1, 2)));
std::string as_json(const std::string&);
std::string as_json(Where);
// A C++ symbol without its parameters, its template arguments and its scope.
std::string plain_name(const char* symbol);
