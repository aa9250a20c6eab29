// Usage: harness WORDS CANDIDATE RUNTIME [BENEATH], with the calls to make in calls.bin.
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <cstdio>
#include <cstdlib>

#include "table.h"

// When this process ends, the sandbox ends all that the candidate started.
static void end_with(pid_t child) {
    static pid_t awaited = child;
    signal(SIGCHLD, [](int) {
        if (waitpid(awaited, nullptr, WNOHANG) == awaited) _exit(0);
    });
}

int main(int, char** arguments) {
    size_t bytes = sizeof(Table) + sizeof(int) * atol(arguments[1]);
    void* shared = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int results = atoi(getenv("KERNELFORGE_RESULT_FD"));
    // The sandbox opens the GPU's driver to its first process, so that one is the worker.
    pid_t child = shared == MAP_FAILED ? -1 : fork();
    if (child < 0) return perror("the harness cannot start"), 1;
    Table& table = *static_cast<Table*>(shared);
    if (!child) referee(table, results);
    close(results);
    end_with(child);
    work(table, arguments[2], arguments[3], arguments[4]);
}
