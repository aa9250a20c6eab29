// Level 5, Full H100: neighbour sampling (Sutton, Ben-Nun and Barak's Afforest, IPDPS 2018), then
// bulk-copied tiles of edges, in one cooperative launch with the parents held in L2 (sm_90).
// Joining a few neighbours of each vertex finds most of the largest component, whose other edges
// can then be skipped. Each hardware feature is a switch, so that the search keeps those that pay.
#include <cooperative_groups.h>
#include <cuda_runtime.h>

constexpr int COOPERATIVE = 1;      // tunable: 0, 1
constexpr int PERSIST_IN_L2 = 1;    // tunable: 0, 1
constexpr int BLOCK = 256;          // tunable: 128, 256, 512
constexpr int PER_THREAD = 16;      // tunable: 2, 4, 8, 16
constexpr int SAMPLED = 2;          // tunable: 1, 2, 3, 4
constexpr int TILE = BLOCK * PER_THREAD;

struct Problem {
    const int* rows;
    const int* cols;
    int* parent;
    int* largest;  // The root of what is probably the largest component.
    int n, entries;
};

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

template <class Work>
__device__ void for_each_vertex(int n, Work work) {
    for (int v = blockIdx.x * BLOCK + threadIdx.x; v < n; v += gridDim.x * BLOCK) work(v);
}

// One warp looks at the ends of 32 edges, and takes the root that most of them have.
__device__ void elect_largest(const Problem& p) {
    int root = p.entries ? find<false>(p.parent, p.cols[p.entries / 32 * threadIdx.x]) : 0;
    unsigned votes = __popc(__match_any_sync(~0u, root)) * 32 + threadIdx.x;
    if (votes == __reduce_max_sync(~0u, votes)) *p.largest = root;
}

// A vertex outside the largest component joins all its edges: their other ends may skip them.
__device__ void join_the_rest(const Problem& p) {
    __shared__ Stage stage;
    if (threadIdx.x == 0) stage.open();
    int largest = *p.largest, v = 0;
    for (int turn = 0, begin = blockIdx.x * TILE; begin < p.entries; turn++, begin += gridDim.x * TILE) {
        __syncthreads();  // The stage is open, and nobody still reads it.
        if (threadIdx.x == 0) stage.fetch(p.cols + begin, min(TILE, p.entries - begin));
        int e = begin + threadIdx.x * PER_THREAD, end = min(e + PER_THREAD, p.entries);
        if (e < end) v = owner(p.rows, p.n, v, e);  // While the copy is under way.
        stage.await(turn);
        while (e < end) {
            v = owner(p.rows, p.n, v, e);
            int row_end = min(p.rows[v + 1], end);
            if (((volatile int*)p.parent)[v] != largest)
                for (; e < row_end; e++) join(p.parent, stage.cols[e - begin], v);
            e = row_end;
        }
    }
}

enum Phase { START, SAMPLE, SHORTEN, REST, FLATTEN, PHASES };

__global__ void __launch_bounds__(BLOCK) run(Problem p, int from, int to) {
    for (int phase = from; phase < to; phase++) {
        if (phase > from) cooperative_groups::this_grid().sync();
        if (phase == START) {
            for_each_vertex(p.n, [&](int v) {
                p.parent[v] = p.rows[v] < p.rows[v + 1] ? min(v, p.cols[p.rows[v]]) : v;
            });
        } else if (phase == SAMPLE) {
            for_each_vertex(p.n, [&](int v) {
                int end = min(p.rows[v] + SAMPLED, p.rows[v + 1]);
                for (int e = p.rows[v]; e < end; e++) join(p.parent, p.cols[e], v);
            });
        } else if (phase == REST) {
            join_the_rest(p);
        } else {
            if (phase == SHORTEN && blockIdx.x == 0 && threadIdx.x < 32) elect_largest(p);
            for_each_vertex(p.n, [&](int v) { p.parent[v] = find<false>(p.parent, v); });
        }
    }
}

static void hold_in_l2(cudaStream_t stream, int device, int* array, size_t bytes) {
    int most;
    cudaDeviceGetAttribute(&most, cudaDevAttrMaxPersistingL2CacheSize, device);
    if (most == 0) return;
    cudaStreamAttrValue value = {};
    value.accessPolicyWindow = {array, min(bytes, (size_t)most), 1.0f, cudaAccessPropertyPersisting,
                                cudaAccessPropertyStreaming};
    cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, value.accessPolicyWindow.num_bytes);
    cudaStreamSetAttribute(stream, cudaStreamAttributeAccessPolicyWindow, &value);
}

extern "C" void wcc_kernel(const int* row_ptr, const int* col_idx, int n, int* labels) {
    if (n == 0) return;
    int entries = row_ptr[n], device, sms, blocks_per_sm, *cols;
    cudaGetDevice(&device);
    cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, device);
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_per_sm, run, BLOCK, 0);
    cudaStream_t stream;
    cudaStreamCreate(&stream);

    // Allocating is a large part of the call, so there is one allocation.
    size_t padded = (entries + 3) / 4 * 4;
    cudaMalloc(&cols, (padded + 2 * n + 2) * sizeof(int));
    int *rows = cols + padded, *parent = rows + n + 1;
    cudaMemcpyAsync(rows, row_ptr, (n + 1) * sizeof(int), cudaMemcpyHostToDevice, stream);
    cudaMemcpyAsync(cols, col_idx, entries * sizeof(int), cudaMemcpyHostToDevice, stream);
    if (PERSIST_IN_L2) hold_in_l2(stream, device, parent, n * sizeof(int));

    Problem p = {rows, cols, parent, parent + n, n, entries};
    int useful = max((n + BLOCK - 1) / BLOCK, (entries + TILE - 1) / TILE);
    int blocks = min(useful, sms * blocks_per_sm);
    if (COOPERATIVE) {
        int from = START, to = PHASES;
        void* arguments[] = {&p, &from, &to};
        cudaLaunchCooperativeKernel((void*)run, blocks, BLOCK, arguments, 0, stream);
    } else {
        for (int phase = START; phase < PHASES; phase++)
            run<<<blocks, BLOCK, 0, stream>>>(p, phase, phase + 1);
    }

    cudaMemcpyAsync(labels, parent, n * sizeof(int), cudaMemcpyDeviceToHost, stream);
    cudaStreamSynchronize(stream);
    if (PERSIST_IN_L2) cudaCtxResetPersistingL2Cache();
    cudaStreamDestroy(stream);
    cudaFree(cols);
}
