// Loads the candidate and calls it, whenever the referee offers a graph.
#include <dlfcn.h>
#include <signal.h>
#include <sys/wait.h>
#include <unwind.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "table.h"

Call* current_call;

static Table* table;
static const char* candidate_path;

static void await_turn(Turn wanted) {
    for (Clock::time_point began = Clock::now(); table->turn != wanted;)
        rest(table->timed && wanted == Turn::GO, Clock::now() - began);
}

static _Unwind_Reason_Code note_frame(_Unwind_Context* frame, void* count) {
    size_t& noted = *static_cast<size_t*>(count);
    int is_exact;  // Otherwise it is where a call returns to, which may be on the next line.
    char* address = reinterpret_cast<char*>(_Unwind_GetIPInfo(frame, &is_exact));
    if (!is_exact) address--;
    if (Dl_info found; dladdr(address, &found) && !strcmp(found.dli_fname, candidate_path))
        table->fault.stack[noted++] = address - static_cast<char*>(found.dli_fbase);
    return noted < std::size(table->fault.stack) ? _URC_NO_REASON : _URC_END_OF_STACK;
}

void fail_call(const char* kind, const char* file, uint32_t line, const char* format, ...) {
    Fault& fault = table->fault = {};
    snprintf(fault.kind, sizeof fault.kind, "%s", kind);
    snprintf(fault.file, sizeof fault.file, "%s", file ?: "");
    fault.line = line;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fault.message, sizeof fault.message, format, arguments);
    if (size_t noted = 0; !file) _Unwind_Backtrace(note_frame, &noted);
    fflush_unlocked(stdout);
    table->turn = Turn::FAULT;
    for (;;) pause();
}

static void on_crash(int signal, siginfo_t* cause, void*) {
    // The emulator's device addresses are the kernel's half of the address space.
    bool is_device_pointer = signal == SIGSEGV && intptr_t(cause->si_addr) < 0;
    fail_call("crash", nullptr, 0, "its host code crashes: %s",
              is_device_pointer ? "it follows a pointer to device memory" : strsignal(signal));
}

static void catch_crashes() {
    static char spare[1 << 17];
    stack_t stack = {spare, 0, sizeof spare};
    sigaltstack(&stack, nullptr);
    struct sigaction action = {};
    action.sa_sigaction = on_crash, action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    for (int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP}) sigaction(signal, &action, nullptr);
}

static void* load(const char* path, int flags) {
    void* library = dlopen(path, RTLD_NOW | flags);
    if (!library) fail_call("load", "", 0, "%s", dlerror());
    return library;
}

static void serve(void* runtime) {
    using Entry = void(const int*, const int*, int, int*);
    auto wcc_kernel = reinterpret_cast<Entry*>(dlsym(load(candidate_path, RTLD_LOCAL), "wcc_kernel"));
    auto begin = reinterpret_cast<decltype(begin_call)*>(dlsym(runtime, "begin_call"));
    auto end = reinterpret_cast<decltype(end_call)*>(dlsym(runtime, "end_call"));
    for (;; await_turn(Turn::OFFERED)) {
        begin();
        table->turn = Turn::READY;
        await_turn(Turn::GO);
        wcc_kernel(table->row_ptr, table->col_idx, table->vertices, table->labels);
        table->turn = Turn::RETURNED;
        await_turn(Turn::TAKEN);
        end();
        fflush(stdout);
        if (!table->keeps_process) return;
        table->turn = Turn::DONE;
    }
}

// A fresh process for each call makes it depend on its graph and seed alone.
static void serve_in_child(void* runtime) {
    pid_t child = fork();
    if (!child) serve(runtime), table->turn = Turn::LEAVING, _exit(0);
    int status;
    waitpid(child, &status, 0);
    if (table->turn == Turn::LEAVING) return void(table->turn = Turn::DONE);
    if (WIFSIGNALED(status)) signal(WTERMSIG(status), SIG_DFL), raise(WTERMSIG(status));
    _exit(WEXITSTATUS(status));
}

void work(Table& shared, const char* candidate, const char* runtime_path, const char* beneath_path) {
    table = &shared, current_call = &shared.call, candidate_path = candidate;
    current_call->instruction_budget = UINT32_MAX;  // For opening the runtime.
    catch_crashes();
    void* runtime = load(runtime_path, RTLD_GLOBAL);  // First, so that its functions win.
    void* beneath = beneath_path ? load(beneath_path, RTLD_GLOBAL) : nullptr;
    reinterpret_cast<decltype(open_runtime)*>(dlsym(runtime, "open_runtime"))(beneath);
    table->turn = Turn::DONE;
    for (;;) {
        await_turn(Turn::OFFERED);
        if (beneath) serve(runtime);  // A GPU's context does not survive a fork.
        else serve_in_child(runtime);
    }
}
