// NVIDIA's own libraries, on sizes that leave partial tiles. It prints each result that is wrong.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <thrust/device_vector.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include <cub/block/block_load.cuh>
#include <cub/block/block_reduce.cuh>
#include <cuda/barrier>

namespace cg = cooperative_groups;

#define EXPECT(condition) if (!(condition)) printf("wrong: %s\n", #condition)

__global__ void sum_partial_tile(const float* values, int count, float* total) {
    using Load = cub::BlockLoad<float, 128, 4, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
    using Reduce = cub::BlockReduce<float, 128>;
    __shared__ union { Load::TempStorage load; Reduce::TempStorage reduce; } storage;
    float own[4];
    Load(storage.load).Load(values, own, count);
    __syncthreads();
    float sum = Reduce(storage.reduce).Sum(own[0] + own[1] + own[2] + own[3], count / 4);
    if (threadIdx.x == 0) *total = sum;
}

__global__ void sum_by_groups(const float* values, float* total) {
    __shared__ float tile[128];
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    cg::thread_block block = cg::this_thread_block();
    if (block.thread_rank() == 0) init(&barrier, block.size());
    cg::memcpy_async(block, tile, values, sizeof tile / 2), cg::wait(block);
    cuda::memcpy_async(block, tile + 64, values, cuda::aligned_size_t<16>(sizeof tile / 2), barrier), barrier.arrive_and_wait();
    auto pair = cg::tiled_partition<64>(block);
    float sum = cg::reduce(pair, tile[127 - block.thread_rank()], cg::plus<float>());
    if (pair.thread_rank() == 0) atomicAdd(total, sum);
}

int main() {
    thrust::device_vector<float> ones(300, 1), total(2, 0);
    sum_partial_tile<<<1, 128>>>(ones.data().get(), 300, total.data().get());
    sum_by_groups<<<2, 128>>>(ones.data().get(), total.data().get() + 1);
    EXPECT(total[0] == 300 && total[1] == 256);

    std::vector<int> host(20'011);
    for (int i = 0; i < host.size(); i++) host[i] = i * 7919 % host.size();
    thrust::device_vector<int> keys = host;
    thrust::sort(keys.begin(), keys.end());
    EXPECT(keys[12'345] == 12'345);
    thrust::inclusive_scan(keys.begin(), keys.end(), keys.begin());
    EXPECT(keys[20'000] == 200'010'000);
    puts("compared");
}
