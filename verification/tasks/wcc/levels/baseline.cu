// Level 1, Baseline: hook and jump, one thread for each vertex, until nothing changes.
// The search tries the values that a "tunable" comment lists.
#include <cuda_runtime.h>

#include <initializer_list>

constexpr int BLOCK = 256;  // tunable: 64, 128, 256, 512

__global__ void start(int* parent, int n) {
    int v = blockIdx.x * BLOCK + threadIdx.x;
    if (v < n) parent[v] = v;
}

// Where the ends of an edge disagree, the higher label is hung beneath the lower.
__global__ void hook(const int* rows, const int* cols, int* parent, int n, int* changed) {
    int v = blockIdx.x * BLOCK + threadIdx.x;
    if (v >= n) return;
    for (int e = rows[v]; e < rows[v + 1]; e++) {
        int mine = parent[v], theirs = parent[cols[e]];
        if (theirs < mine) {
            atomicMin(&parent[mine], theirs);
            *changed = 1;
        }
    }
}

__global__ void jump(volatile int* parent, int n) {
    int v = blockIdx.x * BLOCK + threadIdx.x;
    if (v >= n) return;
    for (int up = parent[v], above; (above = parent[up]) != up; up = above) parent[v] = above;
}

extern "C" void wcc_kernel(const int* row_ptr, const int* col_idx, int n, int* labels) {
    if (n == 0) return;
    int entries = row_ptr[n], blocks = (n + BLOCK - 1) / BLOCK;
    int *rows, *cols, *parent, *changed;
    cudaMalloc(&rows, (n + 1) * sizeof(int));
    cudaMalloc(&cols, entries * sizeof(int));
    cudaMalloc(&parent, n * sizeof(int));
    cudaMalloc(&changed, sizeof(int));
    cudaMemcpy(rows, row_ptr, (n + 1) * sizeof(int), cudaMemcpyHostToDevice);
    cudaMemcpy(cols, col_idx, entries * sizeof(int), cudaMemcpyHostToDevice);

    start<<<blocks, BLOCK>>>(parent, n);
    for (int again = 1; again;) {
        cudaMemset(changed, 0, sizeof(int));
        hook<<<blocks, BLOCK>>>(rows, cols, parent, n, changed);
        jump<<<blocks, BLOCK>>>(parent, n);
        cudaMemcpy(&again, changed, sizeof(int), cudaMemcpyDeviceToHost);
    }

    cudaMemcpy(labels, parent, n * sizeof(int), cudaMemcpyDeviceToHost);
    for (int* array : {rows, cols, parent, changed}) cudaFree(array);
}
