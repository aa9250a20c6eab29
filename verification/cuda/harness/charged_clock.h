// The seconds that the sandbox has charged so far. A busy machine does not advance them.
#pragma once

#include <sys/mman.h>

#include <cstdlib>

inline double charged_seconds() {
    static auto* shared = static_cast<const volatile double*>(mmap(nullptr, sizeof(double), PROT_READ, MAP_SHARED, atoi(getenv("KERNELFORGE_CLOCK_FD")), 0));
    return *shared;
}
