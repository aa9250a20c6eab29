// Hands out the graphs, times each call, and writes down what came of it.
// The worker can overwrite the table at any moment, so nothing read from it is followed.
#include <sys/prctl.h>

#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <vector>

#include "table.h"

constexpr int UNWRITTEN = 0x5afe1abe, FENCE_WORDS = 256;

static FILE* out;
static Clock::duration host_time_left;

[[noreturn]] static void stop() {
    fflush(out);
    _exit(0);
}

[[noreturn]] static void report(Fault fault, const Call& call) {
    fprintf(out, "fault %.15s %u %" PRIu64, fault.kind, fault.line, call.queued);
    for (uint64_t address : fault.stack) fprintf(out, " %" PRIx64, address);
    fprintf(out, "\n%.255s\n%.1023s", fault.file, fault.message);
    stop();
}

static void await(Table& table, Turn wanted, bool timed = false) {
    Clock::time_point began = Clock::now(), last = began;
    for (Turn turn; (turn = table.turn) != wanted; rest(timed, last - began)) {
        if (turn == Turn::FAULT) report(table.fault, table.call);
        Clock::time_point now = Clock::now();
        if (!table.call.emulating) host_time_left -= now - last;
        if (host_time_left.count() < 0) report({"host_time"}, table.call);
        last = now;
    }
}

// Returns whether there was another call to make.
static bool make_call(Table& table, FILE* calls) {
    struct {
        uint64_t vertices, entries, schedule, blindfold, seed, instruction_budget, allowed_bytes,
            host_milliseconds, counts, eager, timed, keeps_process;
    } order;
    if (!fread(&order, sizeof order, 1, calls)) return false;
    size_t vertices = order.vertices;

    // The arrays move from call to call, and are aligned as malloc's would be.
    auto after = [&](int* end) { return (int*)((uintptr_t)end / 16 * 16) + FENCE_WORDS + order.seed % 64 * 4; };
    int *row_ptr = after(table.arrays), *col_idx = after(row_ptr + vertices + 1);
    int* labels = after(col_idx + order.entries);
    if (fread(row_ptr, sizeof(int), vertices + 1, calls) + fread(col_idx, sizeof(int), order.entries, calls) <= vertices + order.entries)
        return false;
    int *fenced = labels - FENCE_WORDS / 2, *fenced_end = labels + vertices + FENCE_WORDS / 2;
    std::fill(fenced, fenced_end, UNWRITTEN);

    table.call = {Schedule(order.schedule), Blindfold(order.blindfold), order.seed, order.instruction_budget,
                  order.allowed_bytes, bool(order.counts), bool(order.eager),
                  {(char*)row_ptr, (char*)(row_ptr + vertices + 1)}};
    table.timed = order.timed, table.keeps_process = order.keeps_process;
    table.vertices = vertices, table.row_ptr = row_ptr, table.col_idx = col_idx, table.labels = labels;
    host_time_left = std::chrono::milliseconds(order.host_milliseconds);
    std::vector<int> taken(vertices);

    table.turn = Turn::OFFERED;
    await(table, Turn::READY);
    Clock::time_point start = Clock::now();
    table.turn = Turn::GO;
    await(table, Turn::RETURNED, order.timed);
    std::chrono::nanoseconds took = Clock::now() - start;
    std::copy_n(labels, vertices, taken.begin());
    table.turn = Turn::TAKEN;
    await(table, Turn::DONE);
    if (std::count(fenced, labels, UNWRITTEN) + std::count(labels + vertices, fenced_end, UNWRITTEN) != FENCE_WORDS)
        report({"memory", "", "it writes out of bounds, beside the host's labels array"}, table.call);

    fprintf(out, "done call_nanoseconds=%ld", long(took.count()));
#define PRINT(name) fprintf(out, " " #name "=%" PRIu64, table.call.name);
    EACH_COUNTER(PRINT)
    fputc('\n', out);
    fwrite(taken.data(), sizeof(int), vertices, out);
    return !fflush(out);
}

void referee(Table& table, int results) {
    prctl(PR_SET_DUMPABLE, 0);
    out = fdopen(results, "w");
    FILE* calls = fopen("calls.bin", "r");
    unlink("calls.bin");
    host_time_left = std::chrono::minutes(2);  // A GPU may be slow to wake.
    await(table, Turn::DONE);
    fputs("ready\n", out);  // What goes wrong before this line is not the candidate's fault.
    fflush(out);
    while (make_call(table, calls)) {}
    stop();
}
