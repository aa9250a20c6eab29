// Sums a million floats in two ways. One of them has a fault: `kernelforge check reduction.cu`.
#include <cuda_runtime.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int THREADS = 256, BLOCKS = 64, COUNT = 1 << 20;

void require(cudaError_t error) {
    if (error == cudaSuccess) return;
    fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(error));
    exit(1);
}

__device__ float own_part(const float* values, int count) {
    float sum = 0;
    for (int i = blockIdx.x * THREADS + threadIdx.x; i < count; i += gridDim.x * THREADS) {
        sum += values[i];
    }
    return sum;
}

// Halves the number of partial sums until one is left.
__global__ void sum_by_tree(const float* values, int count, float* total) {
    __shared__ float partial[THREADS];
    int t = threadIdx.x;
    partial[t] = own_part(values, count);
    __syncthreads();
    for (int half = THREADS / 2; half > 0; half /= 2) {
        if (t < half) partial[t] += partial[t + half];
        if (half > 32) __syncthreads();  // The last warp is taken to run in lockstep.
    }
    if (t == 0) atomicAdd(total, partial[0]);
}

__device__ float warp_sum(float value) {
    for (int distance = 16; distance > 0; distance /= 2) {
        value += __shfl_down_sync(0xffffffff, value, distance);
    }
    return value;
}

// Each warp adds up in its registers, and the first warp adds up the warps.
__global__ void sum_by_shuffles(const float* values, int count, float* total) {
    __shared__ float of_warp[THREADS / 32];
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    float sum = warp_sum(own_part(values, count));
    if (lane == 0) of_warp[warp] = sum;
    __syncthreads();
    if (warp == 0) {
        sum = warp_sum(lane < THREADS / 32 ? of_warp[lane] : 0);
        if (lane == 0) atomicAdd(total, sum);
    }
}

using Kernel = void (*)(const float*, int, float*);

float total_of(Kernel kernel, const float* values) {
    float *total, found;
    require(cudaMalloc(&total, sizeof(float)));
    require(cudaMemset(total, 0, sizeof(float)));
    kernel<<<BLOCKS, THREADS>>>(values, COUNT, total);
    require(cudaGetLastError());
    require(cudaMemcpy(&found, total, sizeof(float), cudaMemcpyDeviceToHost));
    require(cudaFree(total));
    return found;
}

bool report(const char* name, float found, double expected) {
    bool is_right = std::fabs(found - expected) < 1e-3 * expected;
    printf("%s: %.0f, which is %s\n", name, found, is_right ? "right" : "wrong");
    return is_right;
}

int main() {
    std::vector<float> host(COUNT);
    double expected = 0;
    for (int i = 0; i < COUNT; i++) {
        host[i] = i % 7;
        expected += host[i];
    }

    float* values;
    size_t bytes = COUNT * sizeof(float);
    require(cudaMalloc(&values, bytes));
    require(cudaMemcpy(values, host.data(), bytes, cudaMemcpyHostToDevice));

    bool by_tree = report("By a tree", total_of(sum_by_tree, values), expected);
    bool by_shuffles = report("By shuffles", total_of(sum_by_shuffles, values), expected);

    require(cudaFree(values));
    return by_tree && by_shuffles ? 0 : 1;
}
