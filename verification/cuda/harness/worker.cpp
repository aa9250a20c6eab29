// Loads the library and calls it, whenever the supervisor offers a call.
#include <dlfcn.h>
#include <signal.h>
#include <sys/wait.h>
#include <unwind.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "mailbox.h"

#define IN(library, name) reinterpret_cast<decltype(&name)>(dlsym(library, #name))

Call* current_call;

static Mailbox* mailbox;
static const char* library_path;

static void await_phase(Phase wanted) {
    for (Clock::time_point began = Clock::now(); mailbox->phase != wanted;)
        pause_polling(current_call->timed && wanted == Phase::GO, Clock::now() - began);
}

static _Unwind_Reason_Code note_frame(_Unwind_Context* frame, void* count) {
    size_t& noted = *static_cast<size_t*>(count);
    int is_exact;  // Otherwise it is where a call returns to, which may be on the next line.
    char* address = reinterpret_cast<char*>(_Unwind_GetIPInfo(frame, &is_exact));
    if (!is_exact) address--;
    if (Dl_info found; dladdr(address, &found) && !strcmp(found.dli_fname, library_path))
        mailbox->fault.stack[noted++] = address - static_cast<char*>(found.dli_fbase);
    return noted < std::size(mailbox->fault.stack) ? _URC_NO_REASON : _URC_END_OF_STACK;
}

void fail_call(const char* kind, const char* file, uint32_t line, const char* format, ...) {
    Fault& fault = mailbox->fault = {};
    snprintf(fault.kind, sizeof fault.kind, "%s", kind);
    snprintf(fault.file, sizeof fault.file, "%s", file ?: "");
    fault.line = line;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fault.message, sizeof fault.message, format, arguments);
    if (size_t noted = 0; !file) _Unwind_Backtrace(note_frame, &noted);
    fflush_unlocked(stdout);
    mailbox->phase = Phase::FAULT;
    for (;;) pause();
}

void add_report(const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t& used = mailbox->report_bytes;
    used += vsnprintf(mailbox->reports + used, sizeof mailbox->reports - used, format, arguments);
    if (++used >= sizeof mailbox->reports) fail_call("unsupported", "", 0, "its observers report more than 1 MB");
    mailbox->reports[used - 1] = '\n';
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
    for (;; await_phase(Phase::OFFERED)) {
        IN(runtime, prepare_call)();
        auto function = reinterpret_cast<int (*)(...)>(dlsym(load(library_path, RTLD_LOCAL), current_call->function));
        if (!function) fail_call("load", "", 0, "%s", dlerror());
        IN(runtime, begin_call)();
        mailbox->phase = Phase::READY;
        await_phase(Phase::GO);
        const Argument* given = current_call->arguments;
        mailbox->returned = function(given[0].value, given[1].value, given[2].value, given[3].value, given[4].value, given[5].value);
        mailbox->phase = Phase::RETURNED;
        await_phase(Phase::TAKEN);
        IN(runtime, end_call)();
        fflush(stdout);
        if (!current_call->keeps_process) return;
        mailbox->phase = Phase::DONE;
    }
}

// A fresh process for each call makes it depend on its arguments and seed alone.
static void serve_in_child(void* runtime) {
    pid_t child = fork();
    if (!child) serve(runtime), mailbox->phase = Phase::LEAVING, _exit(0);
    int status;
    waitpid(child, &status, 0);
    if (mailbox->phase == Phase::LEAVING) return void(mailbox->phase = Phase::DONE);
    if (WIFSIGNALED(status)) signal(WTERMSIG(status), SIG_DFL), raise(WTERMSIG(status));
    _exit(WEXITSTATUS(status));
}

void work(Mailbox& shared, const char* library, const char* runtime_path, const char* beneath_path) {
    mailbox = &shared, current_call = &shared.call, library_path = library;
    current_call->instruction_budget = UINT32_MAX;  // For opening the runtime.
    catch_crashes();
    void* runtime = load(runtime_path, RTLD_GLOBAL);  // First, so that its functions win.
    void* beneath = beneath_path ? load(beneath_path, RTLD_GLOBAL) : nullptr;
    IN(runtime, open_runtime)(beneath);
    mailbox->phase = Phase::DONE;
    for (;;) {
        await_phase(Phase::OFFERED);
        if (beneath) serve(runtime);  // A GPU's context does not survive a fork.
        else serve_in_child(runtime);
    }
}
