constexpr int BLOCK = 256;

__device__ float warp_sum(float value) {
    for (int step = 16; step > 0; step /= 2)
        value += __shfl_down_sync(~0u, value, step);
    return value;
}

__global__ void __launch_bounds__(BLOCK) sum(const float* in, int n, float* out) {
    __shared__ float partial[BLOCK / 32];
    int i = blockIdx.x * BLOCK + threadIdx.x;
    float value = warp_sum(i < n ? in[i] : 0);
    if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = value;
    __syncthreads();
    if (threadIdx.x < 32) {
        value = warp_sum(threadIdx.x < BLOCK / 32 ? partial[threadIdx.x] : 0);
        if (threadIdx.x == 0) atomicAdd(out, value);
    }
}
