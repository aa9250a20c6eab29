// Usage: harness ARRAY_BYTES LIBRARY RUNTIME [BENEATH], with the calls to make in calls.bin.
//
// The supervisor hands out the calls, times each, and writes down what came of it. The worker can
// overwrite the mailbox at any moment, so nothing read from it is followed.
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "charged_clock.h"
#include "mailbox.h"

constexpr int UNWRITTEN = 0x5afe1abe, GUARD_WORDS = 128;

static FILE* out;
static double host_seconds_left;

[[noreturn]] static void stop() {
    fflush(out);
    _exit(0);
}

[[noreturn]] static void stop_with(Fault fault, const Call& call) {
    fprintf(out, "fault %.15s %u %" PRIu64, fault.kind, fault.line, call.queued);
    for (uint64_t address : fault.stack) fprintf(out, " %" PRIx64, address);
    fprintf(out, "\n%.255s\n%.1023s", fault.file, fault.message);
    stop();
}

static void await(Mailbox& shared, Phase wanted, bool timed = false) {
    Clock::time_point began = Clock::now();
    double last = charged_seconds();
    for (Phase phase; (phase = shared.phase) != wanted; pause_polling(timed, Clock::now() - began)) {
        if (phase == Phase::FAULT) stop_with(shared.fault, shared.call);
        double now = charged_seconds();
        if (!shared.call.emulating) host_seconds_left -= now - last;
        if (host_seconds_left < 0) stop_with({"host_time"}, shared.call);
        last = now;
    }
}

struct Output {
    const char* name;
    int *begin, *end;
    std::vector<int> taken;
};

// The arrays move from call to call, and are aligned as malloc's would be.
static std::vector<Output> place_arrays(Call& call, char* end, FILE* calls) {
    std::vector<Output> outputs;
    for (Argument& each : call.arguments) {
        if (each.kind == Argument::NUMBER) continue;
        each.value = uint64_t(end) / 16 * 16 + 2 * GUARD_WORDS * sizeof(int) + call.seed % 64 * 16;
        int *begin = reinterpret_cast<int*>(each.value), *last = begin + (each.bytes + 3) / 4;
        end = reinterpret_cast<char*>(last);
        if (each.kind == Argument::ARRAY && fread(begin, 1, each.bytes, calls) < each.bytes) stop();
        if (each.kind == Argument::ARRAY) continue;
        std::fill(begin - GUARD_WORDS, last + GUARD_WORDS, UNWRITTEN);
        outputs.push_back({each.name, begin, last, std::vector<int>(last - begin)});
    }
    return outputs;
}

static void check_guards(const Output& output, const Call& call) {
    auto intact = [](int* guard) { return std::count(guard, guard + GUARD_WORDS, UNWRITTEN) == GUARD_WORDS; };
    if (intact(output.begin - GUARD_WORDS) && intact(output.end)) return;
    Fault fault = {"memory"};
    snprintf(fault.message, sizeof fault.message, "it writes out of bounds, beside the host's %s array", output.name);
    stop_with(fault, call);
}

static void make_call(Mailbox& shared, Call call, FILE* calls) {
    std::vector<Output> outputs = place_arrays(call, shared.arrays, calls);
    shared.call = call, shared.report_bytes = 0;
    host_seconds_left = call.host_milliseconds / 1000.0;

    shared.phase = Phase::OFFERED;
    await(shared, Phase::READY);
    Clock::time_point start = Clock::now();
    shared.phase = Phase::GO;
    await(shared, Phase::RETURNED, call.timed);
    std::chrono::nanoseconds took = Clock::now() - start;
    for (Output& each : outputs) std::copy(each.begin, each.end, each.taken.begin());
    shared.phase = Phase::TAKEN;
    await(shared, Phase::DONE);
    for (Output& each : outputs) check_guards(each, shared.call);

    size_t report_bytes = std::min(__atomic_load_n(&shared.report_bytes, __ATOMIC_RELAXED), sizeof shared.reports);
    fprintf(out, "done %ld %d %zu\n", long(took.count()), shared.returned, report_bytes);
    fwrite(shared.reports, 1, report_bytes, out);
    for (Output& each : outputs) fwrite(each.taken.data(), sizeof(int), each.taken.size(), out);
}

[[noreturn]] static void supervise(Mailbox& shared, int results) {
    prctl(PR_SET_DUMPABLE, 0);
    out = fdopen(results, "w");
    FILE* calls = fopen("calls.bin", "r");
    unlink("calls.bin");
    host_seconds_left = 120;  // A GPU may be slow to wake.
    await(shared, Phase::DONE);
    fputs("ready\n", out);  // What goes wrong before this line is not the library's fault.
    for (Call call; !fflush(out) && fread(&call, sizeof call, 1, calls);) make_call(shared, call, calls);
    stop();
}

int main(int, char** arguments) {
    void* shared = mmap(nullptr, sizeof(Mailbox) + atol(arguments[1]), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int results = atoi(getenv("KERNELFORGE_RESULT_FD"));
    // The sandbox opens the GPU's driver to its first process, so that one is the worker.
    static pid_t supervisor = shared == MAP_FAILED ? -1 : fork();
    if (supervisor < 0) return perror("the harness cannot start"), 1;
    if (!supervisor) supervise(*static_cast<Mailbox*>(shared), results);
    close(results), close(atoi(getenv("KERNELFORGE_CLOCK_FD")));
    signal(SIGCHLD, [](int) {  // When this process ends, the sandbox ends all that the library started.
        if (waitpid(supervisor, nullptr, WNOHANG) == supervisor) _exit(0);
    });
    work(*static_cast<Mailbox*>(shared), arguments[2], arguments[3], arguments[4]);
}
