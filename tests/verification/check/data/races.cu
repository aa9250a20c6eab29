#include <cooperative_groups.h>
#include <cuda_pipeline.h>

#include "cases.h"

namespace cg = cooperative_groups;

#define PTX(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")
#define SHARED(pointer) "r"(unsigned(__cvta_generic_to_shared(pointer)))

__device__ void wait_for(unsigned long long* barrier) {
    for (int passed = 0; !passed;)
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0; selp.b32 %0, 1, 0, p; }" : "=r"(passed) : SHARED(barrier) : "memory");
}

KERNEL(block_barrier, 2, 64) {
    __shared__ int tile[64];
    tile[T] = T;                                            // block_barrier race
    if (!faulty) __syncthreads();
    data[blockIdx.x * 64 + T] = tile[T ^ 32] + 1;           // block_barrier race
}

KERNEL(write_after_read, 1, 128) {
    __shared__ int tile[128];
    tile[T] = T;
    __syncthreads();
    int sum = 0;
    for (int i = 0; i < 128; i++) sum += tile[i];           // write_after_read race
    if (!faulty) __syncthreads();
    if (T == 70) tile[5] = sum;                             // write_after_read race
    __syncthreads();
    data[T] = sum + tile[T];
}

KERNEL(warp_barrier, 1, 32) {
    data[T] = T;                                            // warp_barrier race
    if (!faulty) __syncwarp();
    data[32 + T] = data[T ^ 1];                             // warp_barrier race
}

KERNEL(half_warp, 1, 32) {
    data[T] = T;                                            // half_warp race
    __syncwarp(T < 16 ? 0xffff : 0xffff0000);
    data[32 + T] = data[T ^ (faulty ? 16 : 8)];             // half_warp race
}

KERNEL(shuffle_is_no_barrier, 1, 32) {
    data[T] = T;                                            // shuffle_is_no_barrier race
    int other = __shfl_xor_sync(~0u, T, 1);
    if (!faulty) __syncwarp();
    data[32 + T] = data[other];                             // shuffle_is_no_barrier race
}

KERNEL(volatile_lockstep, 1, 32) {
    __shared__ volatile int partial[64];
    partial[T] = partial[T + 32] = 1;
    __syncwarp();
    int sum = partial[T + 1];                               // volatile_lockstep race
    if (!faulty) __syncwarp();
    partial[T] = sum + 1;                                   // volatile_lockstep race
}

KERNEL(named_barrier, 1, 96) {
    if (T < 32) {
        if (faulty) PTX("bar.arrive 1, 64;");
        data[T] = 1;                                        // named_barrier race
        if (!faulty) PTX("bar.arrive 1, 64;");
    } else if (T < 64) {
        PTX("bar.sync 1, 64;");
        data[T] = data[T - 32];                             // named_barrier race
    }
}

KERNEL(between_blocks, 2, 1) {
    if (faulty) data[0] += blockIdx.x + 1;                  // between_blocks race
    else atomicAdd(data, 1);
}

KERNEL(read_beside_atomic, 2, 1) {
    int seen = faulty ? data[0] : atomicOr(data, 0);        // read_beside_atomic race
    if (seen < 9) atomicMax(data, 3);                       // read_beside_atomic race
}

KERNEL(cleared_without_barrier, 1, 64) {
    if (T == 0) data[0] = 0;                                // cleared_without_barrier race
    if (!faulty) __syncthreads();
    atomicAdd(data, 1);                                     // cleared_without_barrier race
}

KERNEL(neighbouring_bytes, 1, 8) {
    ((char*)data)[faulty ? T / 2 : T] = T;                  // neighbouring_bytes race
}

KERNEL(atomic_scope, 2, 32) {
    atomicAdd_block(data + (faulty ? 0 : blockIdx.x), 1);   // atomic_scope race
}

template <bool FENCES_WRITER, bool FENCES_READER>
__device__ void pass_message(int* data) {
    if (blockIdx.x == 1) {
        data[1] = 7;                                        // writers_fence race; readers_fence race
        FENCES_WRITER ? __threadfence() : __threadfence_block();
        atomicExch(data, 1);
    } else {
        while (!*(volatile int*)data) {}
        if (FENCES_READER) __threadfence();
        data[2] = __ldcg(data + 1), data[0] = 0;            // writers_fence race; readers_fence race
    }
}
KERNEL(writers_fence, 2, 1) { faulty ? pass_message<false, true>(data) : pass_message<true, true>(data); }
KERNEL(readers_fence, 2, 1) { faulty ? pass_message<true, false>(data) : pass_message<true, true>(data); }

KERNEL(release_and_acquire, 2, 1) {
    int seen = 0;
    if (blockIdx.x == 0) {
        data[1] = 7;                                        // release_and_acquire race
        if (faulty) PTX("st.relaxed.gpu.b32 [%0], 1;", "l"(data));
        else PTX("st.release.gpu.b32 [%0], 1;", "l"(data));
    } else {
        while (!seen) asm volatile("ld.acquire.gpu.b32 %0, [%1];" : "=r"(seen) : "l"(data) : "memory");
        data[2] = data[1];                                  // release_and_acquire race
    }
}

KERNEL(lock, 8, 64) {
    while (atomicCAS(data, 0, 1)) {}
    __threadfence();
    data[1] += T + 1;                                       // lock race
    if (!faulty) __threadfence();
    atomicExch(data, 0);
}

KERNEL(last_block, 16, 32) {
    __shared__ bool is_last;
    data[32 + blockIdx.x * 32 + T] = T;                     // last_block race
    if (!faulty) __threadfence();
    __syncthreads();
    if (T == 0) is_last = atomicAdd(data, 1) == gridDim.x - 1;
    __syncthreads();
    if (!is_last) return;
    __threadfence();
    data[1024 + T] = data[32 + T * 16];                     // last_block race
    if (T == 0) data[0] = 0;
}

KERNEL(mbarrier, 1, 64) {
    __shared__ unsigned long long barrier;
    if (T == 0) PTX("mbarrier.init.shared.b64 [%0], 32;", SHARED(&barrier));
    __syncthreads();
    if (T < 32) {
        if (faulty) PTX("mbarrier.arrive.shared.b64 _, [%0];", SHARED(&barrier));
        data[T] = 1;                                        // mbarrier race
        if (!faulty) PTX("mbarrier.arrive.shared.b64 _, [%0];", SHARED(&barrier));
    } else {
        wait_for(&barrier);
        data[T] = data[63 - T];                             // mbarrier race
    }
}

KERNEL(copy_group, 1, 32) {
    __shared__ int tile[64];
    for (int half = 0; half < 2; half++) {
        __pipeline_memcpy_async(tile + 32 * half + T, data + T, 4);  // copy_group race
        __pipeline_commit();
    }
    __pipeline_wait_prior(1);
    data[64 + T] = tile[faulty * 32 + T];                   // copy_group race
}

KERNEL(copy_of_another_thread, 1, 32) {
    __shared__ int tile[32];
    __pipeline_memcpy_async(tile + T, data + T, 4);         // copy_of_another_thread race
    __pipeline_commit();
    if (faulty) __syncthreads();
    __pipeline_wait_prior(0);
    if (!faulty) __syncthreads();
    data[64 + T] = tile[T ^ 1];                             // copy_of_another_thread race
}

KERNEL(bulk_copy, 1, 32) {
    __shared__ alignas(16) int tile[32];
    __shared__ unsigned long long barrier;
    if (T == 0) {
        PTX("mbarrier.init.shared.b64 [%0], 1; mbarrier.arrive.expect_tx.shared.b64 _, [%0], 128;", SHARED(&barrier));
        PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 128, [%2];", SHARED(tile), "l"(data), SHARED(&barrier));  // bulk_copy race
    }
    __syncthreads();
    if (!faulty) wait_for(&barrier);
    data[64 + T] = tile[T];                                 // bulk_copy race
}

KERNEL(distributed_shared, 4, 32, __cluster_dims__(2)) {
    __shared__ int tile[32];
    cg::cluster_group cluster = cg::this_cluster();
    cluster.sync();
    tile[T] = T;                                            // distributed_shared race
    faulty ? __syncthreads() : cluster.sync();
    data[blockIdx.x * 32 + T] = cluster.map_shared_rank(tile, blockIdx.x % 2 ^ 1)[T];  // distributed_shared race
    cluster.sync();
}

KERNEL(between_clusters, 4, 1, __cluster_dims__(2)) {
    data[blockIdx.x] = 1;                                   // between_clusters race
    cg::this_cluster().sync();
    data[8 + blockIdx.x] = data[blockIdx.x ^ (faulty ? 2 : 1)];  // between_clusters race
}

__global__ void with_grid_barrier(int* data, bool faulty) {
    data[blockIdx.x * 64 + T] = 1;                          // grid_barrier race
    faulty ? __syncthreads() : cg::this_grid().sync();
    data[1024 + blockIdx.x * 64 + T] = data[(blockIdx.x + 1) % 4 * 64 + (T ^ 33)];  // grid_barrier race
}
CASE(grid_barrier) {
    Zeros zeros;
    void* arguments[] = {&zeros.data, &faulty};
    cudaLaunchCooperativeKernel((void*)with_grid_barrier, 4, 64, arguments);
}

KERNEL(same_value, 2, 32) {
    if (faulty || blockIdx.x + T == 0) data[0] = 1;         // same_value race: the same value
}

__global__ void produce(int* data) { data[T] = T + 1; }     // event race; graph_edge race; captured race; copy_from_stream race
__global__ void consume(int* data) { data[64 + T] = data[T]; }  // event race; graph_edge race; captured race; copy_to_stream race

struct Streams : Zeros {
    cudaStream_t one, other;
    cudaEvent_t event;
    Streams() { cudaStreamCreate(&one), cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking), cudaEventCreate(&event); }
    void order(cudaStream_t first, cudaStream_t second) { cudaEventRecord(event, first), cudaStreamWaitEvent(second, event); }
};

CASE(event) {
    Streams with;
    produce<<<1, 32, 0, with.one>>>(with);
    if (!faulty) with.order(with.one, with.other);
    consume<<<1, 32, 0, with.other>>>(with);
}

CASE(copy_to_stream) {
    Streams with;
    int host[32] = {};
    cudaMemcpy2DAsync(with, 8, host, 4, 4, 16, cudaMemcpyHostToDevice, with.one);  // copy_to_stream race
    if (!faulty) cudaStreamSynchronize(with.one);
    consume<<<1, 32, 0, with.other>>>(with);
}

CASE(copy_from_stream) {
    Streams with;
    int host[32];
    produce<<<1, 32, 0, faulty ? with.other : with.one>>>(with);
    cudaMemcpy(host, with, sizeof host, cudaMemcpyDeviceToHost);  // copy_from_stream race
}

CASE(two_fills) {
    Streams with;
    cudaMemsetAsync(with, 1, 64, with.one);                       // two_fills race
    cudaMemsetAsync(with + (faulty ? 15 : 16), 2, 64, with.other);  // two_fills race
}

void launch_twice(cudaGraph_t graph, cudaStream_t stream) {
    cudaGraphExec_t ready;
    cudaGraphInstantiate(&ready, graph), cudaGraphDestroy(graph);
    cudaGraphLaunch(ready, stream), cudaGraphLaunch(ready, stream);
}

CASE(graph_edge) {
    Streams with;
    cudaGraph_t graph;
    cudaGraphNode_t first, second;
    void* arguments[] = {&with.data};
    cudaKernelNodeParams producer = {(void*)produce, 1, 32, 0, arguments}, consumer = {(void*)consume, 1, 32, 0, arguments};
    cudaGraphCreate(&graph, 0);
    cudaGraphAddKernelNode(&first, graph, nullptr, 0, &producer);
    cudaGraphAddKernelNode(&second, graph, &first, !faulty, &consumer);
    launch_twice(graph, with.one);
}

CASE(captured) {
    Streams with;
    cudaGraph_t graph;
    cudaStreamBeginCapture(with.one, cudaStreamCaptureModeGlobal);
    if (faulty) with.order(with.one, with.other);
    produce<<<1, 32, 0, with.one>>>(with);
    if (!faulty) with.order(with.one, with.other);
    consume<<<1, 32, 0, with.other>>>(with);
    with.order(with.other, with.one);
    cudaStreamEndCapture(with.one, &graph);
    launch_twice(graph, with.one);
}
