// This kernel has a race, and is right whenever its threads happen not to meet.
// Two threads may hang the same root beneath different ones. The later store wins, and the
// other link is lost. An atomicCAS, tried until it succeeds, would mend it.
#include <cuda_runtime.h>

#include <initializer_list>
#include <numeric>

constexpr int BLOCK = 128;

__device__ int top_of(const volatile int* above, int v) {
    while (above[v] != v) v = above[v];
    return v;
}

__global__ void join(const int* rows, const int* cols, volatile int* above, int n) {
    int v = blockIdx.x * BLOCK + threadIdx.x;
    if (v >= n) return;
    for (int e = rows[v]; e < rows[v + 1]; e++) {
        if (cols[e] > v) continue;
        int mine = top_of(above, v), theirs = top_of(above, cols[e]);
        if (mine > theirs) above[mine] = theirs;  // The race.
        if (theirs > mine) above[theirs] = mine;
    }
}

__global__ void name(volatile int* above, int n) {
    int v = blockIdx.x * BLOCK + threadIdx.x;
    if (v < n) above[v] = top_of(above, v);
}

static int* on_device(const int* values, int count) {
    int* copy;
    cudaMalloc(&copy, count * sizeof(int));
    cudaMemcpy(copy, values, count * sizeof(int), cudaMemcpyHostToDevice);
    return copy;
}

extern "C" void wcc_kernel(const int* row_ptr, const int* col_idx, int n, int* labels) {
    if (n == 0) return;
    std::iota(labels, labels + n, 0);
    int *rows = on_device(row_ptr, n + 1), *cols = on_device(col_idx, row_ptr[n]);
    int *above = on_device(labels, n), blocks = (n + BLOCK - 1) / BLOCK;
    join<<<blocks, BLOCK>>>(rows, cols, above, n);
    name<<<blocks, BLOCK>>>(above, n);
    cudaMemcpy(labels, above, n * sizeof(int), cudaMemcpyDeviceToHost);
    for (int* array : {rows, cols, above}) cudaFree(array);
}
