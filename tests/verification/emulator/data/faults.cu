// The graph's size picks a fault. Each comment gives that size, the fault's kind and its words.
#include <cuda_runtime.h>

#include <cassert>
#include <cstdlib>

__global__ void misbehave(int n, int* data, const int* host) {
    __shared__ int shared[8];
    int t = threadIdx.x;
    volatile int* flags = data;
    if (n == 1) data[t + 1] = 0;                            // 1 memory: writes 4 bytes out of bounds
    if (n == 2) data[0] = flags[t - 1];                     // 2 memory: at offset -4
    if (n == 3) data[0] = atomicAdd(&shared[t], 1);         // 3 memory: a shared array of 32 bytes
    if (n == 4) data[0] = host[0];                          // 4 memory: not device memory
    if (n == 5) *(volatile long long*)(data + 1) = 5;       // 5 memory: misaligned
    if (n == 6) flags[flags[1]] = 6;                        // 6 memory: memory that nobody wrote
    if (n == 7) while (flags[0] != 7) {}                    // 7 deadlock: spinning on memory
    if (n == 8 && t == 0) while (flags[1] != 8) {}          // 8 deadlock: waiting for the rest of the block
    if (n == 8) __syncthreads(), flags[1] = 8;
    if (n == 9) assert(t < 9);                              // 9 assertion: t < 9
    if (n == 10) for (;;) atomicAdd(data, 1);               // 10 budget: misbehave was still running
    if (n == 11) asm volatile("pmevent 1;");                // 11 unsupported: pmevent
    if (n == 12) flags[2] = 12;                             // 12 memory: was freed
    if (n == 13) do __syncthreads(); while (flags[3] != 13);  // 13 deadlock: misbehave
}

extern "C" void wcc_kernel(const int* row_ptr, const int*, int n, int* labels) {
    int* data;
    cudaGraph_t graph;
    cudaMalloc(&data, 64 * sizeof(int));
    if (n == 12) cudaFree(data);
    if (n < 14) misbehave<<<1, 64>>>(n, data, row_ptr);
    if (n == 14) misbehave<<<1, 2048>>>(n, data, row_ptr);  // 14 launch: 2048 threads
    if (n == 15) misbehave<<<0, 64>>>(n, data, row_ptr);    // 15 launch: empty
    if (n == 16) cudaMemcpy(labels, data + 60, 64, cudaMemcpyDeviceToHost);  // 16 cuda_call: out of bounds
    if (n == 17) cudaMemcpy(data, labels, 4, cudaMemcpyDeviceToHost);        // 17 cuda_call: direction
    if (n == 18) labels[0] = data[0];                       // 18 crash: pointer to device memory
    if (n == 19) cudaGraphCreate(&graph, 0);                // 19 unsupported: cudaGraphCreate
    if (n == 20) abort();                                   // 20 crash: Aborted
    if (n == 21) for (;;) cudaDeviceSynchronize();          // 21 budget: still making CUDA calls
    if (n == 22) cudaFree(data + 1);                        // 22 cuda_call: CUDA did not allocate
    if (n == 23) labels[n] = 0;
    if (n == 24) exit(0);
    if (n == 25) for (volatile int forever = 1; forever;) {}
}
