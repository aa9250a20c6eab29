// A transpose through shared memory. It has a race; mend that, and it is slow.
#include <cstdio>
#include <vector>

constexpr int N = 1536, TILE = 32, ROWS = 8;

__global__ void transpose(const float* in, float* out) {
    __shared__ float tile[TILE][TILE];
    int x = threadIdx.x, left = blockIdx.x * TILE, top = blockIdx.y * TILE;
    for (int y = threadIdx.y; y < TILE; y += ROWS)
        tile[y][x] = in[(top + y) * N + left + x];

    for (int y = threadIdx.y; y < TILE; y += ROWS)
        out[(left + y) * N + top + x] = tile[x][y];
}

int main() {
    std::vector<float> matrix(N * N);
    for (int i = 0; i < N * N; i++) matrix[i] = i;
    float *in, *out;
    cudaMalloc(&in, 4 * N * N);
    cudaMalloc(&out, 4 * N * N);
    cudaMemcpy(in, matrix.data(), 4 * N * N, cudaMemcpyHostToDevice);
    transpose<<<dim3(N / TILE, N / TILE), dim3(TILE, ROWS)>>>(in, out);
    cudaMemcpy(matrix.data(), out, 4 * N * N, cudaMemcpyDeviceToHost);
    int wrong = 0;
    for (int i = 0; i < N * N; i++) wrong += matrix[i] != i % N * N + i / N;
    printf("%d values are wrong\n", wrong);
    cudaFree(in);
    cudaFree(out);
}
