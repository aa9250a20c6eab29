// Each case is a faulty program and its clean twin: `program NAME faulty` runs the first.
// A comment such as `// NAME race` marks each line that the finding must name.
#pragma once

#include <cstdio>
#include <cstring>
#include <map>
#include <string>

static std::map<std::string, void (*)(bool)> cases;

#define CASE(name)                                                  \
    static void name##_on_host(bool faulty);                        \
    static auto name##_is_listed = cases[#name] = name##_on_host;   \
    static void name##_on_host(bool faulty)

// A kernel that gets 4,096 zeros, and the case that launches it.
#define KERNEL(name, blocks, threads, ...)                          \
    __global__ void __VA_ARGS__ name(int* data, bool faulty);       \
    CASE(name) { name<<<blocks, threads>>>(Zeros(), faulty); }      \
    __global__ void __VA_ARGS__ name(int* data, bool faulty)

struct Unwritten {
    int* data;
    Unwritten() { cudaMalloc(&data, 4096 * sizeof(int)); }
    ~Unwritten() { cudaFree(data); }
    operator int*() const { return data; }
};

struct Zeros : Unwritten {
    Zeros() { cudaMemset(data, 0, 4096 * sizeof(int)), cudaDeviceSynchronize(); }
};

#define T threadIdx.x

int main(int count, char** arguments) { cases.at(arguments[1])(count > 2); }
