#include <cuda_runtime.h>

static int* zeros() {
    int* data;
    cudaMalloc(&data, 4096), cudaMemset(data, 0, 4096);
    return data;
}

__global__ void count(volatile int* total) { *total = *total + 1; }

extern "C" int racy_count() {
    int *total = zeros(), found;
    count<<<4, 64>>>(total);
    cudaMemcpy(&found, total, 4, cudaMemcpyDeviceToHost);
    return found;
}

__global__ void add(int* data, int step, int lanes) {
    if (threadIdx.x % 32 < lanes) atomicAdd(&data[threadIdx.x * step], 1);
}

extern "C" void strided_atomics(int step, int lanes) { add<<<1, 64>>>(zeros(), step, lanes); }

__global__ void set(volatile int* value) { *value = 7; }

extern "C" int read_without_waiting(int polls) {
    volatile int* pinned;
    cudaMallocHost((void**)&pinned, 4);
    *pinned = 0;
    set<<<1, 1>>>(pinned);
    while (polls && !*pinned) {}
    return *pinned;
}

extern "C" int add_to_total(const char* bytes, int size, int* total) {
    static int kept;
    while (size--) kept += bytes[size];
    return -(*total = kept);
}

#define PTX(text) asm volatile("{ .reg .b32 v; .reg .b64 s; .reg .pred p; mov.b32 v, 1; " text "; }" ::"l"(data), "l"(&barrier) : "memory")

// Each comment gives what an observer must be told.
__global__ void order(int* data) {
    __shared__ unsigned long long barrier;
    data[1] = 1;                                        // write weak no_scope
    *(volatile int*)data = 2;                           // write volatile sys
    atomicAdd(data, 1);                                 // atomic relaxed gpu
    atomicAdd_block(data, 1);                           // atomic relaxed cta
    atomicExch_system(data, 1);                         // atomic relaxed sys
    __threadfence_block();                              // fence sc cta
    __threadfence();                                    // fence sc gpu
    __threadfence_system();                             // fence sc sys
    PTX("fence.cluster");                               // fence acq_rel cluster
    PTX("fence.sc.gpu");                                // fence sc gpu
    PTX("fence.proxy.async");                           // fence weak no_scope
    PTX("ld.acquire.gpu.b32 v, [%0]");                  // read acquire gpu
    PTX("ld.relaxed.cluster.b32 v, [%0]");              // read relaxed cluster
    PTX("ld.mmio.relaxed.sys.b32 v, [%0]");             // read mmio sys
    PTX("st.release.cta.b32 [%0], v");                  // write release cta
    PTX("atom.acq_rel.sys.add.u32 v, [%0], v");         // atomic acq_rel sys
    PTX("red.release.gpu.add.u32 [%0], v");             // atomic release gpu
    PTX("red.add.u32 [%0], v");                         // atomic relaxed gpu
    PTX("mbarrier.init.b64 [%1], 1");                   // write weak no_scope
    PTX("mbarrier.expect_tx.b64 [%1], 0");              // atomic relaxed cta
    PTX("mbarrier.arrive.b64 s, [%1]");                 // atomic release cta
    PTX("mbarrier.try_wait.parity.b64 p, [%1], 0");     // read acquire cta
    PTX("mbarrier.arrive.release.cluster.b64 s, [%1]");  // atomic release cluster
}

extern "C" void every_ordering() { order<<<1, 1>>>(zeros()); }
