// Each kernel is one warp or one block, so that its counts are those of a textbook.
#define LAUNCH(kernel, threads) kernel<<<1, threads>>>(data)

template <int pad, int swizzle>
__device__ void transpose(float* data) {
    __shared__ float tile[32][32 + pad];
    int x = threadIdx.x % 32, y = threadIdx.x / 32;
    tile[y][x ^ y * swizzle] = data[threadIdx.x];
    __syncthreads();
    data[threadIdx.x] = tile[x][y ^ x * swizzle];
}
__global__ void plain(float* data) { transpose<0, 0>(data); }
__global__ void padded(float* data) { transpose<1, 0>(data); }
__global__ void swizzled(float* data) { transpose<0, 1>(data); }

__global__ void vectors(float* data) {
    __shared__ float4 tile[32];
    tile[threadIdx.x] = ((float4*)data)[threadIdx.x];
    __syncwarp();
    ((float4*)data)[threadIdx.x] = tile[31 - threadIdx.x];
}

// Lane i makes i trips.
__global__ void diverges(float* data) {
#pragma unroll 1
    for (int trip = 0; trip < threadIdx.x; trip++)
        data[32 * trip + threadIdx.x] *= 3;
}

__global__ void collides(float* data) { atomicAdd(data + threadIdx.x / 8, 1); }

int main() {
    float* data;
    cudaMalloc(&data, 4096), cudaMemset(data, 0, 4096);
    LAUNCH(plain, 1024), LAUNCH(padded, 1024), LAUNCH(swizzled, 1024);
    LAUNCH(vectors, 32), LAUNCH(diverges, 32), LAUNCH(diverges, 32), LAUNCH(collides, 32);
    cudaFree(data);
}
