// Level 3, Clustered: thread-block clusters and distributed shared memory (sm_90).
// Each cluster holds a slice of the union-find in its blocks' shared memory and joins the edges
// within that slice there. Only edges between slices are joined in global memory.
#include <cooperative_groups.h>
#include <cuda_runtime.h>

#include <initializer_list>

constexpr int BLOCK = 256;    // tunable: 128, 256, 512, 1024
constexpr int CLUSTER = 4;    // tunable: 2, 4, 8
constexpr int SHARE = 512;    // tunable: 256, 512, 1024, 2048, 4096
constexpr int LANES = 4;      // tunable: 1, 2, 4, 8, 16, 32
constexpr int SLICE = CLUSTER * SHARE;

// Where a vertex's parent lives. The union-find below works on either.
struct InCluster {
    int* share;
    __device__ int* at(int v) const {
        return cooperative_groups::this_cluster().map_shared_rank(share, v % SLICE / SHARE) + v % SHARE;
    }
};
struct InGlobal {
    int* parent;
    __device__ int* at(int v) const { return parent + v; }
};

template <bool shorten, class Forest>
__device__ int find(Forest forest, int v) {
    int up = *(volatile int*)forest.at(v);
    for (int above; (above = *(volatile int*)forest.at(up)) < up; v = up, up = above)
        if (shorten) *(volatile int*)forest.at(v) = above;
    return up;
}

// Joins v to its neighbours from `lowest` up to, but not including, `limit`. LANES threads share v.
template <class Forest>
__device__ void join_edges(Forest forest, const int* rows, const int* cols, int v, int lowest, int limit) {
    int root = v, end = rows[v + 1];
    for (int e = rows[v] + threadIdx.x % LANES; e < end && cols[e] < limit; e += LANES) {
        if (cols[e] < lowest) continue;
        root = find<true>(forest, root);
        for (int other = find<true>(forest, cols[e]); other != root;) {
            int high = max(root, other);
            root = min(root, other);
            int found = atomicCAS(forest.at(high), high, root);
            other = found == high ? root : found;
        }
    }
}

__global__ void __cluster_dims__(CLUSTER, 1, 1)
within_slices(const int* rows, const int* cols, int* parent, int n) {
    __shared__ int share[SHARE];
    auto cluster = cooperative_groups::this_cluster();
    InCluster forest = {share};
    int first = blockIdx.x * SHARE, last = min(first + SHARE, n);

    for (int v = first + threadIdx.x; v < last; v += BLOCK) share[v - first] = v;
    cluster.sync();
    for (int v = first + threadIdx.x / LANES; v < last; v += BLOCK / LANES)
        join_edges(forest, rows, cols, v, v - v % SLICE, v);
    cluster.sync();
    for (int v = first + threadIdx.x; v < last; v += BLOCK) parent[v] = find<false>(forest, v);
    cluster.sync();  // A block's shared memory ends with it, and others may still be reading.
}

__global__ void between_slices(const int* rows, const int* cols, int* parent, int n) {
    int v = SLICE + (blockIdx.x * BLOCK + threadIdx.x) / LANES;
    if (v < n) join_edges(InGlobal{parent}, rows, cols, v, 0, v - v % SLICE);
}

__global__ void flatten(int* parent, int n) {
    int v = blockIdx.x * BLOCK + threadIdx.x;
    if (v < n) parent[v] = find<false>(InGlobal{parent}, v);
}

extern "C" void wcc_kernel(const int* row_ptr, const int* col_idx, int n, int* labels) {
    if (n == 0) return;
    int entries = row_ptr[n], *rows, *cols, *parent;
    cudaMalloc(&rows, (n + 1) * sizeof(int));
    cudaMalloc(&cols, entries * sizeof(int));
    cudaMalloc(&parent, n * sizeof(int));
    cudaMemcpy(rows, row_ptr, (n + 1) * sizeof(int), cudaMemcpyHostToDevice);
    cudaMemcpy(cols, col_idx, entries * sizeof(int), cudaMemcpyHostToDevice);

    within_slices<<<(n + SLICE - 1) / SLICE * CLUSTER, BLOCK>>>(rows, cols, parent, n);
    if (n > SLICE) {
        between_slices<<<((n - SLICE) * LANES + BLOCK - 1) / BLOCK, BLOCK>>>(rows, cols, parent, n);
        flatten<<<(n + BLOCK - 1) / BLOCK, BLOCK>>>(parent, n);
    }

    cudaMemcpy(labels, parent, n * sizeof(int), cudaMemcpyDeviceToHost);
    for (int* array : {rows, cols, parent}) cudaFree(array);
}
