// Products through wmma, and a tensor's box through a tensor map. It prints what differs.
#include <cuda.h>
#include <cuda_bf16.h>
#include <mma.h>

#include <cstdio>
#include <cuda/barrier>
#include <cuda/ptx>

using namespace nvcuda::wmma;

template <int M, int N, int K, class Element, class Stored, class Sum, class OrderB>
__global__ void multiply(const Stored* a, const Stored* b, Sum* c) {
    fragment<matrix_a, M, N, K, Element, row_major> of_a;
    fragment<matrix_b, M, N, K, Element, OrderB> of_b;
    fragment<accumulator, M, N, K, Sum> sums;
    load_matrix_sync(of_a, a, 32), load_matrix_sync(of_b, b, 32), load_matrix_sync(sums, c, 32, mem_col_major);
    mma_sync(sums, of_a, of_b, sums);
    store_matrix_sync(c + 1024, sums, 32, mem_row_major);
}

template <int M, int N, int K, class Element, class Sum, class OrderB, class Stored = Element>
void compare() {
    Stored* a;
    Sum* c;
    cudaMallocManaged(&a, 2048 * sizeof(Stored)), cudaMallocManaged(&c, 2048 * sizeof(Sum));
    for (int i = 0; i < 2048; i++) a[i] = rand() % 7 - 3, c[i] = rand() % 5;
    multiply<M, N, K, Element, Stored, Sum, OrderB><<<1, 32>>>(a, a + 1024, c), cudaDeviceSynchronize();
    for (int m = 0; m < M; m++)
        for (int n = 0; n < N; n++) {
            float sum = c[n * 32 + m];
            for (int k = 0; k < K; k++) sum += float(a[m * 32 + k]) * float(a[1024 + (std::is_same_v<OrderB, row_major> ? k * 32 + n : n * 32 + k)]);
            if (sum != float(c[1024 + m * 32 + n])) printf("%s differs at %d, %d\n", __PRETTY_FUNCTION__, m, n);
        }
    cudaFree(a), cudaFree(c);
}

// Adds 1 to a swizzled box of 32 by 8, which hangs over the tensor's edge.
__global__ void add_to_box(const __grid_constant__ CUtensorMap map) {
    __shared__ alignas(1024) int box[8][32];
    __shared__ uint64_t barrier;
    int corner[] = {16, 4}, x = threadIdx.x;
    if (x == 0) {
        cuda::ptx::mbarrier_init(&barrier, 1);
        cuda::ptx::mbarrier_arrive_expect_tx(cuda::ptx::sem_release, cuda::ptx::scope_cta, cuda::ptx::space_shared, &barrier, sizeof box);
        cuda::ptx::cp_async_bulk_tensor(cuda::ptx::space_cluster, cuda::ptx::space_global, box, &map, corner, &barrier);
    }
    __syncthreads();
    while (!cuda::ptx::mbarrier_try_wait_parity(&barrier, 0)) {}
    for (int y = 0; y < 8; y++)
        if (box[y][x ^ 4 * y]++ != (x < 24 && y < 6 ? (y + 4) * 40 + x + 16 : 0)) printf("the box differs at %d, %d\n", y, x);
    __syncthreads();
    if (x) return;
    cuda::ptx::cp_async_bulk_tensor(cuda::ptx::space_global, cuda::ptx::space_shared, &map, corner, box);
    cuda::ptx::cp_async_bulk_commit_group();
    cuda::ptx::cp_async_bulk_wait_group(cuda::ptx::n32_t<0>());
}

int main() {
    compare<16, 16, 16, half, float, row_major>(), compare<32, 8, 16, half, half, col_major>();
    compare<8, 32, 16, __nv_bfloat16, float, row_major>(), compare<16, 16, 8, precision::tf32, float, col_major, float>();
    compare<16, 16, 16, signed char, int, row_major>(), compare<8, 8, 4, double, double, col_major>();

    int* tensor;
    cudaMallocManaged(&tensor, 400 * sizeof(int));
    for (int i = 0; i < 400; i++) tensor[i] = i;
    CUtensorMap map;
    cuuint64_t sizes[] = {40, 10}, strides[] = {160};
    cuuint32_t box[] = {32, 8}, steps[] = {1, 1};
    cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, tensor, sizes, strides, box, steps, {}, CU_TENSOR_MAP_SWIZZLE_128B, {}, {});
    add_to_box<<<1, 32>>>(map), cudaDeviceSynchronize();
    for (int i = 0; i < 400; i++)
        if (tensor[i] != i + (i >= 160 && i % 40 >= 16)) printf("the tensor differs at %d\n", i);
    cudaFree(tensor);
    puts("compared");
}
