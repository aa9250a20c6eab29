// Level 4, TMA: bulk asynchronous copies (sm_90).
// Work is split by edge, so a hub costs no more than its share. The copy engine brings each block
// its next tiles of edges while the block joins those that it has.
#include <cuda_runtime.h>

#include <initializer_list>

constexpr int BLOCK = 128;          // tunable: 64, 128, 256, 512
constexpr int PER_THREAD = 8;       // tunable: 1, 2, 4, 8
constexpr int STAGES = 2;           // tunable: 1, 2
constexpr int BLOCKS_PER_SM = 8;    // tunable: 1, 2, 4, 8, 16
constexpr int TILE = BLOCK * PER_THREAD;

// A tile of edges in shared memory, with the barrier that the copy engine signals.
struct Stage {
    alignas(16) int cols[TILE];
    unsigned long long arrived;

    __device__ static unsigned address(const void* p) { return __cvta_generic_to_shared(p); }

    __device__ void open() {
        asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(address(&arrived)) : "memory");
    }

    // Bulk copies move whole 16-byte units, so the array on the device is padded.
    __device__ void fetch(const int* source, int count) {
        unsigned bytes = (count + 3) / 4 * 16;
        asm volatile("fence.proxy.async.shared::cta;\n"
                     "mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;\n"
                     "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%2], [%3], %1, [%0];"
                     ::"r"(address(&arrived)), "r"(bytes), "r"(address(cols)), "l"(source) : "memory");
    }

    __device__ void await(int use) {
        for (int done = 0; !done;)
            asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
                         : "=r"(done) : "r"(address(&arrived)), "r"(use % 2) : "memory");
    }
};

template <bool shorten>
__device__ int find(volatile int* parent, int v) {
    int up = parent[v];
    for (int above; (above = parent[up]) < up; v = up, up = above)
        if (shorten) parent[v] = above;
    return up;
}

__device__ void join(int* parent, int u, int v) {
    for (int a = find<true>(parent, u), b = find<true>(parent, v); a != b;) {
        int high = max(a, b);
        b = min(a, b);
        int found = atomicCAS(&parent[high], high, b);
        a = found == high ? b : found;
    }
}

// The vertex from `low` on whose row holds entry e. It gallops, as the answer is mostly near.
__device__ int owner(const int* rows, int n, int low, int e) {
    int step = 1;
    for (; low + step < n && rows[low + step] <= e; step *= 2) low += step;
    while (step /= 2)
        if (low + step < n && rows[low + step] <= e) low += step;
    return low;
}

__global__ void start(const int* rows, const int* cols, int* parent, int n) {
    int v = blockIdx.x * BLOCK + threadIdx.x;
    if (v < n) parent[v] = rows[v] < rows[v + 1] ? min(v, cols[rows[v]]) : v;
}

__global__ void join_tiles(const int* rows, const int* cols, int* parent, int n, int entries) {
    __shared__ Stage stages[STAGES];
    auto begin_of = [](int turn) { return (blockIdx.x + turn * gridDim.x) * TILE; };
    auto fetch = [&](int turn) {
        int begin = begin_of(turn);
        if (begin < entries) stages[turn % STAGES].fetch(cols + begin, min(TILE, entries - begin));
    };
    if (threadIdx.x == 0)
        for (int turn = 0; turn < STAGES; turn++) stages[turn].open(), fetch(turn);
    __syncthreads();

    for (int turn = 0, v = 0, begin; (begin = begin_of(turn)) < entries; turn++) {
        Stage& stage = stages[turn % STAGES];
        stage.await(turn / STAGES);
        int first = begin + threadIdx.x * PER_THREAD;
        for (int e = first; e < min(first + PER_THREAD, entries); e++) {
            v = owner(rows, n, v, e);
            if (stage.cols[e - begin] < v) join(parent, stage.cols[e - begin], v);
        }
        __syncthreads();  // Nobody may still read the stage that is filled next.
        if (threadIdx.x == 0) fetch(turn + STAGES);
    }
}

__global__ void flatten(int* parent, int n) {
    int v = blockIdx.x * BLOCK + threadIdx.x;
    if (v < n) parent[v] = find<false>(parent, v);
}

extern "C" void wcc_kernel(const int* row_ptr, const int* col_idx, int n, int* labels) {
    if (n == 0) return;
    int entries = row_ptr[n], device, sms, *rows, *cols, *parent;
    cudaGetDevice(&device);
    cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, device);
    cudaMalloc(&rows, (n + 1) * sizeof(int));
    cudaMalloc(&cols, (entries + 3) * sizeof(int));
    cudaMalloc(&parent, n * sizeof(int));
    cudaMemcpy(rows, row_ptr, (n + 1) * sizeof(int), cudaMemcpyHostToDevice);
    cudaMemcpy(cols, col_idx, entries * sizeof(int), cudaMemcpyHostToDevice);

    int blocks = (n + BLOCK - 1) / BLOCK, tiles = (entries + TILE - 1) / TILE;
    start<<<blocks, BLOCK>>>(rows, cols, parent, n);
    if (tiles) join_tiles<<<min(tiles, sms * BLOCKS_PER_SM), BLOCK>>>(rows, cols, parent, n, entries);
    flatten<<<blocks, BLOCK>>>(parent, n);

    cudaMemcpy(labels, parent, n * sizeof(int), cudaMemcpyDeviceToHost);
    for (int* array : {rows, cols, parent}) cudaFree(array);
}
