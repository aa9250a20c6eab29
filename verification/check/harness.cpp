// Starts and ends the emulator around a program's own main. It is linked into the emulator, which
// is loaded first. KERNELFORGE_CHECK holds the seed, the seconds, and the observers.
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include <cstdarg>
#include <cstring>
#include <thread>

#include "api.h"
#include "charged_clock.h"

extern std::string refused_file;
void link_readable_files();

static Call the_call = {{}, 0, ~0ull >> 1};
Call* current_call = &the_call;

static int results;

void add_report(const char* format, ...) {
    std::lock_guard lock(findings_mutex);
    va_list arguments;
    va_start(arguments, format);
    vdprintf(results, format, arguments), dprintf(results, "\n");
}

// The lock is kept, so that only one thread says how the program ended.
static void report_ending(const char* ending, Where place, const std::string& message) {
    findings_mutex.lock();
    report_findings();
    add_report(R"({"ending": "%s", "place": %s, "message": %s, "launches": %lu})", ending, as_json(place).c_str(), as_json(message).c_str(), launches);
}

[[noreturn]] static void end_program(const char* ending, Where place, const std::string& message) {
    report_ending(ending, place, message);
    fflush_unlocked(stdout);
    _exit(1);
}

void fail_call(const char* kind, const char* file, uint32_t line, const char* format, ...) {
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    Where place = !file ? Where{nullptr, 0, current_task ? current_task->stack : host_stack()} : *file ? Where{file, line} : Where{};
    end_program(kind, place, message);
}

static void on_crash(int signal, siginfo_t* cause, void*) {
    u64 address = u64(cause->si_addr);
    Where place = {nullptr, 0, host_stack()};
    bool is_access = signal == SIGSEGV || signal == SIGBUS, is_ours = the_call.emulating && ApiCall::mutex.try_lock();
    if (is_ours) end_program("unsupported", {}, text("the emulator itself crashed (%s)", strsignal(signal)));
    if (!refused_file.empty()) end_program("unsupported", place, "its host code crashed after it was not allowed to open " + refused_file);
    Region* region = is_access ? region_near(address) : nullptr;
    bool is_freed = region && region->freed;
    add_finding(is_freed ? USE_AFTER_FREE : is_access ? OUT_OF_BOUNDS : ASSERTION, 0, place, {}, [&]() -> Finding {
        std::string name = region ? name_of({nullptr, nullptr, nullptr, 0, region->size, nullptr, region}) : "";
        if (is_freed) return {"host code uses " + name + ", which was freed at " + mention(region->freed_at)};
        if (region && !region->on_host) return {"host code follows a pointer into " + name, "That is device memory", "Copy it with cudaMemcpy, or allocate it with cudaMallocManaged"};
        return {text("host code crashes: %s", strsignal(signal)), is_access && address < 1ull << 36 ? failed_allocation_hint() : ""};
    });
    end_program("stopped", {}, "its host code crashed");
}

// Such an exception is as likely to be of our memory limit as of the program.
static void on_uncaught_exception() {
    try {
        if (auto thrown = std::current_exception()) std::rethrow_exception(thrown);
    } catch (const std::bad_alloc&) {
        if (!failed_allocation.size) end_program("unsupported", {}, "it ran out of memory; try a smaller size, or --no-races");
    } catch (const std::exception& error) {
        fprintf(stderr, "uncaught exception: %s\n", error.what());
    } catch (...) {}
    abort();
}

static void catch_crashes() {
    static char spare[1 << 18];
    stack_t stack = {spare, 0, sizeof spare};
    sigaltstack(&stack, nullptr);
    struct sigaction action = {};
    action.sa_sigaction = on_crash, action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    for (int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP}) sigaction(signal, &action, nullptr);
    std::set_terminate(on_uncaught_exception);
}

static void end_in_time(double seconds) {
    while (charged_seconds() < seconds) std::this_thread::sleep_for(std::chrono::milliseconds(100));
    const Task* task = current_task;
    if (!the_call.emulating || !task) end_program("timeout", {}, text("after %g s its host code was still running, and it had made %lu launches", seconds, launches));
    Triple blocks = grid.nctaid, threads = grid.ntid;
    end_program("timeout", {nullptr, 0, task->stack},
                text("after %g s it was still running %s, with a grid of %u x %u x %u blocks of %u x %u x %u threads. %lu of those blocks had started, and it had made %lu launches",
                     seconds, plain_name(running_kernel->name).c_str(), blocks.x, blocks.y, blocks.z, threads.x, threads.y, threads.z, started_clusters * grid.cluster_nctarank, launches));
}

// Work is put off until it is waited for, but host code may watch memory or wait for a callback.
static void run_work_for_idle_host() {
    for (u64 seen = 0;; seen = ApiCall::count) {
        std::this_thread::sleep_for(std::chrono::milliseconds(250));
        std::unique_lock lock(ApiCall::mutex, std::try_to_lock);
        if (lock && seen == ApiCall::count && the_call.queued && (has_host_functions || !host_regions.empty())) run_queued_work();
    }
}

// The program's own destructors have run by now, and ours have not.
static void finish_program() {
    ApiCall::mutex.lock();
    synchronize_device();
    if (!sticky_error) report_leaks();
    NOTIFY(on_end());
    report_ending("exit", {}, "");
}

static struct Startup {
    Startup() {
        double seconds;
        results = atoi(getenv("KERNELFORGE_RESULT_FD"));
        sscanf(getenv("KERNELFORGE_CHECK"), "%lu %lf%255[^;]", &the_call.seed, &seconds, the_call.observers);
        add_report(R"({"started": true})");
        setvbuf(stdout, nullptr, _IOLBF, 0);
        link_readable_files(), catch_crashes();
        prepare_call(), open_runtime(nullptr), begin_call();
        charged_seconds();  // Before the program can close its descriptor.
        std::thread(end_in_time, seconds).detach(), std::thread(run_work_for_idle_host).detach();
        atexit(finish_program);
    }
} startup;
