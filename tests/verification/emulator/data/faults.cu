// Each comment names a function, the kind of its fault, and words of its message.
#include <cuda_runtime.h>

#include <cassert>
#include <cstdlib>

static int* device_array() {
    int* data;
    cudaMalloc(&data, 64 * sizeof(int));
    return data;
}

// A kernel, and a function that launches it.
#define KERNEL(name)                                                        \
    __global__ void name##_kernel(volatile int* data, const int* host);     \
    extern "C" void name(int* host) { name##_kernel<<<1, 64>>>(device_array(), host); } \
    __global__ void name##_kernel(volatile int* data, const int* host)
#define HOST(name) extern "C" void name(int* host)

__shared__ int shared[8];

KERNEL(past_the_end) { data[threadIdx.x + 1] = 0; }             // past_the_end memory: writes 4 bytes out of bounds
KERNEL(before_the_start) { data[0] = data[int(threadIdx.x) - 1]; }  // before_the_start memory: at offset -4
KERNEL(past_shared) { data[0] = atomicAdd(&shared[threadIdx.x], 1); }  // past_shared memory: the shared array shared of 32 bytes
KERNEL(host_pointer) { data[0] = host[0]; }                     // host_pointer memory: not device memory
KERNEL(misaligned) { *(volatile long long*)(data + 1) = 5; }    // misaligned memory: misaligned
KERNEL(unwritten_index) { data[data[1]] = 6; }                  // unwritten_index memory: memory that nobody wrote
KERNEL(endless_spin) { while (data[0] != 7) {} }                // endless_spin deadlock: spinning on memory
KERNEL(late_store) {
    if (threadIdx.x == 0) while (data[1] != 8) {}               // late_store deadlock: waiting for the rest of the block
    __syncthreads(), data[1] = 8;
}
KERNEL(barrier_loop) { do __syncthreads(); while (data[3] != 13); }  // barrier_loop deadlock: barrier_loop_kernel
KERNEL(false_claim) { assert(threadIdx.x < 9); }                // false_claim assertion: threadIdx.x < 9
KERNEL(endless_work) { for (;;) atomicAdd((int*)data, 1); }     // endless_work budget: endless_work_kernel was still running
KERNEL(unknown_instruction) { asm volatile("pmevent 1;"); }     // unknown_instruction unsupported: pmevent

__global__ void store(int* data) { data[2] = 12; }              // use_after_free memory: was freed
HOST(use_after_free) {
    int* data = device_array();
    cudaFree(data);
    store<<<1, 64>>>(data);
}

HOST(large_block) { store<<<1, 2048>>>(nullptr); }              // large_block launch: 2048 threads
HOST(empty_grid) { store<<<0, 64>>>(nullptr); }                 // empty_grid launch: empty
HOST(long_copy) { cudaMemcpy(host, device_array() + 60, 64, cudaMemcpyDeviceToHost); }  // long_copy cuda_call: out of bounds
HOST(wrong_way) { cudaMemcpy(device_array(), host, 4, cudaMemcpyDeviceToHost); }        // wrong_way cuda_call: direction
HOST(device_pointer) { host[0] = device_array()[0]; }           // device_pointer crash: pointer to device memory
HOST(unknown_call) { cudaFreeArray(nullptr); }                  // unknown_call unsupported: cudaFreeArray
HOST(aborts) { abort(); }                                       // aborts crash: Aborted
HOST(endless_calls) { for (;;) cudaDeviceSynchronize(); }       // endless_calls budget: still making CUDA calls
HOST(inner_pointer) { cudaFree(device_array() + 1); }           // inner_pointer cuda_call: CUDA did not allocate

HOST(past_the_output) { host[16] = 0; }
HOST(exits) { exit(0); }
HOST(never_returns) { for (volatile int forever = 1; forever;) {} }
HOST(sound) { host[0] = 1; }
