#include <cassert>

#include "cases.h"

// After the kind, a comment may give words of the message.

KERNEL(past_the_end, 1, 64) { data[4032 + T + faulty] = 1; }  // past_the_end out_of_bounds: of 16384 bytes, 0 bytes past its end
KERNEL(before_the_start, 1, 1) { data[1] = data[faulty ? -3 : 0]; }  // before_the_start out_of_bounds: 12 bytes before its start

KERNEL(past_shared, 1, 32) {
    __shared__ int small[32], other[32];
    other[T] = small[T + 2 * faulty] = 1;                   // past_shared out_of_bounds: the shared array small of 128 bytes
    __syncthreads();
    data[T] = small[5] + other[T ^ 1];
}

KERNEL(misaligned, 1, 1) { *(int4*)(data + 4 + faulty) = {}; }  // misaligned misaligned: multiple of 16 bytes

__global__ void store(int* data) { data[T] = 1; }           // freed use_after_free: was freed at; freed_managed use_after_free; host_pointer out_of_bounds: not device memory; no_memory out_of_bounds: cudaMalloc of 1099511627776 bytes

CASE(freed) {
    int* data;
    cudaMalloc(&data, 256);
    if (faulty) cudaFree(data);
    store<<<1, 32>>>(data);
    if (!faulty) cudaFree(data);
}

CASE(freed_managed) {
    int* data;
    cudaMallocManaged(&data, 256);
    if (faulty) cudaFree(data);
    store<<<1, 32>>>(data);
    if (!faulty) cudaFree(data);
}

CASE(host_pointer) {
    int host[32];
    Zeros zeros;
    store<<<1, 32>>>(faulty ? host : zeros.data);
}

CASE(no_memory) {
    int* data;
    cudaMalloc(&data, faulty ? 1ull << 40 : 256);           // no_memory api_error: cudaErrorMemoryAllocation
    store<<<1, 32>>>(data);
    cudaFree(data);
}

CASE(device_pointer_on_host) {
    Zeros zeros;
    if (faulty) printf("%d", zeros[0]);                     // device_pointer_on_host out_of_bounds: device memory
}

CASE(large_block) { store<<<1, faulty ? 1025 : 1024>>>(Zeros()); }  // large_block api_error: 1025 threads

CASE(long_copy) {
    int host[8];
    Zeros zeros;
    cudaMemcpy(host, zeros + 4088 + faulty, sizeof host, cudaMemcpyDeviceToHost);  // long_copy api_error: 4 bytes past its end
}

CASE(freed_twice) {
    int* data;
    cudaMalloc(&data, 256), cudaFree(data);
    if (faulty) cudaFree(data);                             // freed_twice api_error: was freed before
}

CASE(leaks) {
    int* data;
    cudaMalloc(&data, 256);                                 // leaks leak: 256 bytes
    if (!faulty) cudaFree(data);
}

KERNEL(asserts, 1, 64) { assert(T < 64 - faulty); }         // asserts assertion: 64 - faulty
KERNEL(spins, 1, 1) { while (*(volatile int*)data != faulty) {} }  // spins deadlock: spinning

KERNEL(divergent_barrier, 1, 64) {
    if (T >= 48) return;
    if (T < 32 || !faulty) __syncthreads();                 // divergent_barrier barrier: different barriers
    data[T] = 1;
    __syncthreads();                                        // divergent_barrier barrier
}

KERNEL(left_out_of_mask, 1, 32) { __syncwarp(faulty ? 0xffff : ~0u); }  // left_out_of_mask barrier: leaves it out

KERNEL(absent_from_mask, 1, 32) {
    if (T < 16) data[T] = __shfl_sync(faulty ? ~0u : 0xffff, T, 3);  // absent_from_mask barrier: never join it
    __syncthreads();                                        // absent_from_mask barrier
}

KERNEL(source_outside_mask, 1, 32) {
    int value = T;
    if (T < 16) value += __shfl_down_sync(0xffff, value, 8, faulty ? 32 : 16);  // source_outside_mask barrier: mask leaves out
    __syncthreads();
    data[T] = value;                                        // source_outside_mask barrier
}

__global__ void use(const int* given, int* data, int how) {
    int value = given[T];                                   // unwritten_branch uninitialized; unwritten_address uninitialized; unwritten_result uninitialized; unwritten_managed uninitialized
    if (how == 0 && value > 5) printf("large");             // unwritten_branch uninitialized: branches on
    if (how == 1) data[T] = given[value % 32];              // unwritten_address uninitialized: an address
    if (how == 2) data[T] = value * 3;                      // unwritten_result uninitialized: stores in global memory; unwritten_managed uninitialized
}

// The value is copied on its way, which is no fault.
void use_copy(bool faulty, int how) {
    Unwritten unwritten, copy;
    Zeros zeros, results;
    cudaMemcpy(copy, faulty ? unwritten : zeros.data, 128, cudaMemcpyDeviceToDevice);
    use<<<1, 32>>>(copy, results, how);
}
CASE(unwritten_branch) { use_copy(faulty, 0); }
CASE(unwritten_address) { use_copy(faulty, 1); }
CASE(unwritten_result) { use_copy(faulty, 2); }

CASE(unwritten_managed) {
    int* given;
    cudaMallocManaged(&given, 128);
    if (!faulty) memset(given, 0, 128);
    use<<<1, 32>>>(given, Zeros(), 2);
    cudaFree(given);
}

__global__ void count(int* total) { atomicAdd(total, 1); }  // unwritten_counter uninitialized
CASE(unwritten_counter) { faulty ? count<<<1, 32>>>(Unwritten()) : count<<<1, 32>>>(Zeros()); }

// A partial tile: the sums of the threads that loaded nothing are thrown away.
KERNEL(unwritten_shared, 1, 32) {
    __shared__ float tile[32], sums[32];
    if (T < 20) tile[T] = T;
    __syncthreads();
    sums[T] = tile[T ^ 1] * 2;                              // unwritten_shared uninitialized: the shared array tile
    __syncthreads();
    if (T < 20 + faulty) data[T] = __float_as_int(sums[T ^ 1]);  // unwritten_shared uninitialized
}

__device__ __noinline__ int doubled(int value) { return 2 * value; }

KERNEL(unwritten_local, 1, 1) {
    int own[8];
    for (int i = 0; i < 8 - faulty; i++) own[(i + data[1]) % 8] = i;
    int last = own[7 - data[2]];                            // unwritten_local uninitialized: local memory
    data[0] = doubled(last);                                // unwritten_local uninitialized
}

struct alignas(8) Padded { char tag; int value; };

KERNEL(padding, 1, 1) {
    __shared__ Padded one[2];
    one[data[1]].tag = 1, one[data[1]].value = 2;
    __syncthreads();
    unsigned long long whole = *(volatile unsigned long long*)one;  // padding uninitialized
    ((unsigned long long*)data)[4] = whole;
    data[3] = (whole >> 32) + (whole & (faulty ? 0xffff : 0xff));  // padding uninitialized
}
