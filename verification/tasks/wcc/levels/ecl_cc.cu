// Level 2, ECL-CC: the algorithm of Jaiganesh and Burtscher (HPDC 2018).
// A lock-free union-find that shortens every path it walks. A vertex's edges go to one thread,
// one warp or one block, by its degree.
#include <cuda_runtime.h>

#include <initializer_list>

constexpr int BLOCK = 256;          // tunable: 64, 128, 256, 512
constexpr int THREAD_DEGREE = 16;   // tunable: 4, 8, 16, 32, 64
constexpr int WARP_DEGREE = 352;    // tunable: 96, 160, 352, 1024
constexpr int BLOCKS_PER_SM = 4;    // tunable: 1, 2, 4, 8

struct Graph {
    const int* rows;
    const int* cols;
    int n;
};

// One array holds both queues: warps' vertices from the front, blocks' from the back.
struct Queues {
    int* vertices;
    int* lengths;
};

// Parents only ever decrease, so a racing shortcut is still a valid one.
__device__ int find(volatile int* parent, int v) {
    int up = parent[v];
    for (int above; (above = parent[up]) < up; v = up, up = above) parent[v] = above;
    return up;
}

// Returns the root of the joined set.
__device__ int join(int* parent, int a, int b) {
    while (a != b) {
        int high = max(a, b), low = min(a, b);
        int found = atomicCAS(&parent[high], high, low);
        a = found == high ? low : found;
        b = low;
    }
    return a;
}

// Each edge is joined once, from its higher end. Rows are sorted, so those edges come first.
__device__ void join_edges(Graph g, int* parent, int v, int lane, int lanes) {
    int root = find(parent, v), end = g.rows[v + 1];
    for (int e = g.rows[v] + lane; e < end && g.cols[e] < v; e += lanes)
        root = join(parent, root, find(parent, g.cols[e]));
}

__global__ void start(Graph g, int* parent, Queues queues) {
    int v = blockIdx.x * BLOCK + threadIdx.x;
    if (v < 2) queues.lengths[v] = 0;
    if (v < g.n) parent[v] = g.rows[v] < g.rows[v + 1] ? min(v, g.cols[g.rows[v]]) : v;
}

__global__ void by_thread(Graph g, int* parent, Queues queues) {
    int v = blockIdx.x * BLOCK + threadIdx.x;
    if (v >= g.n) return;
    int degree = g.rows[v + 1] - g.rows[v];
    if (degree <= THREAD_DEGREE) join_edges(g, parent, v, 0, 1);
    else if (degree <= WARP_DEGREE) queues.vertices[atomicAdd(&queues.lengths[0], 1)] = v;
    else queues.vertices[g.n - 1 - atomicAdd(&queues.lengths[1], 1)] = v;
}

__global__ void by_warp(Graph g, int* parent, Queues queues) {
    int warps = gridDim.x * BLOCK / 32, length = queues.lengths[0];
    for (int i = (blockIdx.x * BLOCK + threadIdx.x) / 32; i < length; i += warps)
        join_edges(g, parent, queues.vertices[i], threadIdx.x % 32, 32);
}

__global__ void by_block(Graph g, int* parent, Queues queues) {
    int length = queues.lengths[1];
    for (int i = blockIdx.x; i < length; i += gridDim.x)
        join_edges(g, parent, queues.vertices[g.n - 1 - i], threadIdx.x, BLOCK);
}

// No shortcuts here: one could overwrite another thread's final label.
__global__ void flatten(volatile int* parent, int n) {
    int v = blockIdx.x * BLOCK + threadIdx.x;
    if (v >= n) return;
    int root = parent[v];
    for (int above; (above = parent[root]) < root;) root = above;
    parent[v] = root;
}

extern "C" void wcc_kernel(const int* row_ptr, const int* col_idx, int n, int* labels) {
    if (n == 0) return;
    int entries = row_ptr[n], device, sms;
    cudaGetDevice(&device);
    cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, device);

    int *rows, *cols, *parent, *queued;
    cudaMalloc(&rows, (n + 1) * sizeof(int));
    cudaMalloc(&cols, entries * sizeof(int));
    cudaMalloc(&parent, n * sizeof(int));
    cudaMalloc(&queued, (n + 2) * sizeof(int));
    cudaMemcpy(rows, row_ptr, (n + 1) * sizeof(int), cudaMemcpyHostToDevice);
    cudaMemcpy(cols, col_idx, entries * sizeof(int), cudaMemcpyHostToDevice);

    Graph g = {rows, cols, n};
    Queues queues = {queued, queued + n};
    int blocks = (n + BLOCK - 1) / BLOCK, resident = min(4 * blocks, sms * BLOCKS_PER_SM);
    start<<<blocks, BLOCK>>>(g, parent, queues);
    by_thread<<<blocks, BLOCK>>>(g, parent, queues);
    by_warp<<<resident, BLOCK>>>(g, parent, queues);
    by_block<<<resident, BLOCK>>>(g, parent, queues);
    flatten<<<blocks, BLOCK>>>(parent, n);

    cudaMemcpy(labels, parent, n * sizeof(int), cudaMemcpyDeviceToHost);
    for (int* array : {rows, cols, parent, queued}) cudaFree(array);
}
