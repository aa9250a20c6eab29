// Each feature checks what the device did against plain host code. Its function returns 0 if all
// was right, and otherwise the line of the first check that was not.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda/barrier>
#include <cuda_runtime.h>

#include <cmath>
#include <cstdint>
#include <cstring>
#include <random>
#include <vector>

namespace cg = cooperative_groups;
using u32 = uint32_t;
using u64 = unsigned long long;

static int wrong;
__managed__ int wrong_on_device;
#define CHECK(claim) (void)((claim) || wrong || (wrong = __LINE__))
#define DEVICE_CHECK(claim) (void)((claim) || (wrong_on_device = __LINE__))
#define FEATURE(name)                                                                           \
    static void check_##name();                                                                 \
    extern "C" int name() { return wrong = wrong_on_device = 0, check_##name(), wrong ?: wrong_on_device; } \
    static void check_##name()

template <class T>
static T* managed(size_t count) {
    T* array;
    cudaMallocManaged(&array, count * sizeof(T));
    return (T*)memset(array, 0, count * sizeof(T));
}

template <class To, class From>
__host__ __device__ To bits_as(From from) {
    To to = 0;
    memcpy(&to, &from, sizeof from);
    return to;
}

#ifdef __CUDA_ARCH__
#define EITHER(device, host) (device)
#else
#define EITHER(device, host) (host)
#endif

constexpr int RESULTS = 80;

__host__ __device__ void calculate(u64 x, u64 y, u64* out) {
    int a = x, b = y | 1;
    u32 c = x, d = y | 1, shift = y % 32;
    long long e = x, f = y | 1;
    float g = float(a % 100000) / 7, h = float(b % 1000) / 3;
    double i = double(e) / 1e6, j = double(b) / 11;
    u64 all[] = {
        c + d, c - d, c * d, c / d, c % d, u64(a / (b == -1 ? 3 : b)), u64(a % (b == -1 ? 3 : b)),
        x + y, x * y, x / (y | 1), x % (y | 1), u64(e / (f == -1 ? 3 : f)), u64((long long)a * b), u64(c) * d,
        c << shift, c >> shift, u64(a >> shift), x << y % 64, x >> y % 64, u64(e >> y % 64),
        (c & d) | (~c ^ d), c >> 5 & 0x3ff, u64(int(c << 7) >> 20), c / 10, u64(a / 7), u64(a % 12), x / 1000,
        u64(a < b), u64(c < d), u64(e >= f), u64(a < b ? a : b), c > d ? c : d, u64(a == INT32_MIN ? 0 : abs(a)),
        u64((signed char)a), (unsigned char)a, u64(short(a) * short(b)), (unsigned short)(a + b),
        u64(EITHER(__popc(c), __builtin_popcount(c))), u64(EITHER(__popcll(x), __builtin_popcountll(x))),
        u64(EITHER(__clz(d), __builtin_clz(d))), u64(EITHER(__ffs(a), __builtin_ffs(a))),
        EITHER(__umulhi(c, d), u32(u64(c) * d >> 32)), EITHER(__umul64hi(x, y), u64((unsigned __int128)x * y >> 64)),
        u64(EITHER(__mulhi(a, b), int((long long)a * b >> 32))),
        EITHER(__byte_perm(c, 0, 0x0123), __builtin_bswap32(c)), c << 9 | c >> 23,
        EITHER(__funnelshift_r(c, d, shift), u32((u64(d) << 32 | c) >> shift)),
        bits_as<u64>(g + h), bits_as<u64>(g * h), bits_as<u64>(g / h), bits_as<u64>(sqrtf(fabsf(g))),
        bits_as<u64>(fmaf(g, h, g)), bits_as<u64>(fminf(g, h)), bits_as<u64>(floorf(g)), bits_as<u64>(rintf(h)),
        bits_as<u64>(i - j), bits_as<u64>(i / j), bits_as<u64>(sqrt(fabs(i))), bits_as<u64>(ceil(j)),
        bits_as<u64>(float(i)), bits_as<u64>(double(g)), bits_as<u64>(float(x)), bits_as<u64>(double(c)),
        u64(int(g)), u64((long long)i), u64(u32(fabsf(h))), u64(g < h), u64(i >= j),
    };
    for (u64 each : all) *out++ = each;
}

__global__ void calculate_all(const u64* inputs, u64* results) {
    int t = blockIdx.x * blockDim.x + threadIdx.x;
    calculate(inputs[2 * t], inputs[2 * t + 1], results + t * RESULTS);
}

FEATURE(arithmetic) {
    constexpr int COUNT = 512;
    u64 *inputs = managed<u64>(2 * COUNT), *results = managed<u64>(COUNT * RESULTS);
    u64 edges[] = {0, 1, 2, 0x7fffffff, 0x80000000, 0xffffffff, 1ull << 63, ~0ull};
    std::mt19937_64 random(1);
    for (int t = 0; t < 2 * COUNT; t++) inputs[t] = t < 128 ? edges[t % 2 ? t / 16 : t / 2 % 8] : random() >> random() % 40;
    calculate_all<<<COUNT / 64, 64>>>(inputs, results);
    cudaDeviceSynchronize();
    for (int t = 0; t < COUNT; t++) {
        u64 expected[RESULTS] = {};
        calculate(inputs[2 * t], inputs[2 * t + 1], expected);
        for (int k = 0; k < RESULTS; k++)
            if (expected[k] != results[t * RESULTS + k] && !wrong) wrong = 1000 + k;
    }
}

__device__ int offsets[3] = {10, 20, 30};
__constant__ int scale;
struct Pair { int low; long long high; };

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ __noinline__ Pair swapped(Pair pair, int* calls) { return ++*calls, Pair{int(pair.high), pair.low}; }
__device__ int twice(int x) { return 2 * x; }
__device__ int thrice(int x) { return 3 * x; }
__device__ int (*ways[2])(int) = {twice, thrice};

__global__ void call_functions(int* out) {
    int t = threadIdx.x, calls = 0, local[20];
    for (int k = 0; k < 20; k++) local[(k * 7 + t) % 20] = k;
    Pair pair = swapped({t, 5}, &calls);
    DEVICE_CHECK(pair.low == 5 && pair.high == t && calls == 1 && local[(14 + t) % 20] == 2);
    out[t] = fibonacci(t) + offsets[t % 3] * scale + ways[t % 2](t);
}

FEATURE(functions) {
    int *out = managed<int>(10), four = 4, numbers[] = {0, 1, 1, 2, 3, 5, 8, 13, 21, 34};
    cudaMemcpyToSymbol(scale, &four, sizeof four);
    call_functions<<<1, 10>>>(out);
    cudaDeviceSynchronize();
    for (int t = 0; t < 10; t++) CHECK(out[t] == numbers[t] + 40 * (t % 3 + 1) + (2 + t % 2) * t);
}

__global__ void sum_vectors(const int4* in, int2* out) {
    extern __shared__ int sums[];
    int t = threadIdx.y * blockDim.x + threadIdx.x;
    int4 four = __ldg(&in[t]);
    sums[t] = four.x + four.y + four.z + four.w;
    for (int half = 64; __syncthreads(), half; half /= 2)
        if (t < half) sums[t] += sums[t + half];
    DEVICE_CHECK(__syncthreads_count(t % 4 == 0) == 32 && __syncthreads_or(t == 9) && !__syncthreads_and(t));
    asm volatile("prefetch.global.L2 [%0];" ::"l"(in));
    if (!t) __stcg(out, make_int2(sums[0], __ldcs(&in[1].y)));
}

FEATURE(shared_memory_and_vectors) {
    int *in = managed<int>(512), *out = managed<int>(2);
    for (int k = 0; k < 512; k++) in[k] = k;
    sum_vectors<<<1, dim3(16, 8), 128 * sizeof(int)>>>((int4*)in, (int2*)out);
    cudaDeviceSynchronize();
    CHECK(out[0] == 511 * 256 && out[1] == 5);
}

struct Totals { int sum, least, most, swaps, bits; u32 wrapped; u64 wide; float real; };

__global__ void update(Totals* totals) {
    int t = blockIdx.x * blockDim.x + threadIdx.x;
    atomicAdd(&totals->sum, t), atomicMin(&totals->least, -t), atomicMax(&totals->most, t);
    atomicOr(&totals->bits, 1 << t % 20), atomicInc(&totals->wrapped, 6);
    atomicAdd(&totals->wide, 1ull << 33), atomicAdd(&totals->real, 0.5f);
    for (int old = 0, found; (found = atomicCAS(&totals->swaps, old, old + 1)) != old;) old = found;
}

FEATURE(atomics) {
    Totals* totals = managed<Totals>(1);
    update<<<3, 50>>>(totals);
    cudaDeviceSynchronize();
    CHECK(totals->sum == 149 * 75 && totals->least == -149 && totals->most == 149 && totals->swaps == 150);
    CHECK(totals->bits == 0xfffff && totals->wrapped == 150 % 7 && totals->wide == 150ull << 33 && totals->real == 75);
}

__global__ void talk_in_warps(int* counter) {
    int lane = threadIdx.x % 32;
    DEVICE_CHECK(__shfl_sync(~0u, lane * 3, 7) == 21 && __shfl_xor_sync(~0u, lane, 5) == (lane ^ 5));
    DEVICE_CHECK(__shfl_up_sync(~0u, lane, 2) == (lane < 2 ? lane : lane - 2));
    DEVICE_CHECK(__shfl_down_sync(~0u, lane, 3, 8) == (lane % 8 < 5 ? lane + 3 : lane));
    DEVICE_CHECK(__shfl_sync(~0u, 1.5 * lane, 1, 16) == 1.5 * (lane / 16 * 16 + 1));
    DEVICE_CHECK(__ballot_sync(~0u, lane % 2) == 0xaaaaaaaa && __any_sync(~0u, lane == 3) && !__all_sync(~0u, lane));
    DEVICE_CHECK(__match_any_sync(~0u, lane / 8) == 0xffu << lane / 8 * 8 && __reduce_min_sync(~0u, 5 - lane) == -26);
    if (lane < 4) DEVICE_CHECK(__reduce_add_sync(0xf, lane) == 6);
    auto tile = cg::tiled_partition<8>(cg::this_thread_block());
    DEVICE_CHECK(cg::reduce(tile, int(tile.thread_rank()), cg::plus<int>()) == 28);
    if (lane % 3 == 0) {
        auto together = cg::coalesced_threads();
        if (together.thread_rank() == 0) atomicAdd(counter, together.size());
    }
}

FEATURE(warps) {
    int* counter = managed<int>(1);
    talk_in_warps<<<2, 64>>>(counter);
    cudaDeviceSynchronize();
    CHECK(*counter == 44);
}

__global__ void pass_round(int* ring) {
    auto grid = cg::this_grid();
    for (int round = 0, t = grid.thread_rank(); round < 5; round++) {
        int next = ring[(t + 1) % grid.size()];
        grid.sync();
        ring[t] = next;
        grid.sync();
    }
}

FEATURE(grid_barriers) {
    int* ring = managed<int>(400);
    for (int t = 0; t < 400; t++) ring[t] = t;
    void* arguments[] = {&ring};
    cudaLaunchCooperativeKernel((void*)pass_round, 10, 40, arguments);
    cudaDeviceSynchronize();
    for (int t = 0; t < 400; t++) CHECK(ring[t] == (t + 5) % 400);
}

// A lock within warps, and then the first block waits for the last.
__global__ void spin(volatile int* state) {
    while (atomicCAS((int*)state, 0, 1)) {}
    __threadfence();
    state[1] = state[1] + 1;
    __threadfence();
    atomicExch((int*)state, 0);
    if (blockIdx.x == 0)
        while (state[1] < gridDim.x * blockDim.x) __nanosleep(20);
}

FEATURE(spinning_is_fair) {
    int* state = managed<int>(2);
    spin<<<200, 3>>>(state);
    cudaDeviceSynchronize();
    CHECK(state[1] == 600);
}

__global__ void add(int* value, int more) { *value = *value * 10 + more; }

FEATURE(streams_and_events) {
    int *pinned, *value, sms;
    cudaStream_t first, second;
    cudaEvent_t done;
    cudaDeviceProp properties;
    cudaGetDeviceProperties(&properties, 0), cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0);
    CHECK(properties.warpSize == 32 && properties.multiProcessorCount == sms);
    cudaMallocHost(&pinned, 4), cudaMalloc(&value, 4), cudaEventCreate(&done);
    cudaStreamCreate(&first), cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
    cudaMemsetAsync(value, 0, 4, first);
    add<<<1, 1, 0, first>>>(value, 1);
    cudaEventRecord(done, first), cudaStreamWaitEvent(second, done);
    add<<<1, 1, 0, second>>>(value, 2);
    cudaMemcpyAsync(pinned, value, 4, cudaMemcpyDeviceToHost, second);
    CHECK(cudaStreamSynchronize(second) == cudaSuccess && *pinned == 12);
}

__global__ void __cluster_dims__(4, 1, 1) read_neighbour() {
    __shared__ int mine;
    auto cluster = cg::this_cluster();
    if (!threadIdx.x) mine = blockIdx.x;
    cluster.sync();
    DEVICE_CHECK(*cluster.map_shared_rank(&mine, cluster.block_rank() ^ 1) == (blockIdx.x ^ 1));
    cluster.sync();
}

FEATURE(clusters) {
    read_neighbour<<<8, 33>>>();
    cudaDeviceSynchronize();
}

__global__ void copy_with_barrier(const int* in) {
    __shared__ int tile[64];
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::barrier<cuda::thread_scope_block> arrived;
    auto block = cg::this_thread_block();
    if (!threadIdx.x) init(&arrived, block.size());
    block.sync();
    cuda::memcpy_async(block, tile, in, sizeof tile, arrived);
    arrived.arrive_and_wait();
    DEVICE_CHECK(tile[63 - threadIdx.x] == 63 - threadIdx.x);
}

FEATURE(asynchronous_copies) {
    int* in = managed<int>(64);
    for (int k = 0; k < 64; k++) in[k] = k;
    copy_with_barrier<<<2, 64>>>(in);
    cudaDeviceSynchronize();
}
