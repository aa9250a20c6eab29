// A tiled product of two square float matrices. It prints how long its kernel took.
#include <chrono>
#include <cstdio>
#include <vector>

constexpr int SIZE = 512;

__global__ void multiply(const float* a, const float* b, float* c, int size) {
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    float sum = 0;
    for (int first = 0; first < size; first += TILE) {
        a_tile[y][x] = a[row * size + first + x];
        b_tile[y][x] = b[(first + y) * size + column];
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += a_tile[y][k] * b_tile[k][x];
        __syncthreads();
    }
    c[row * size + column] = sum;
}

int main() {
    std::vector<float> host(SIZE * SIZE, 2);
    float *a, *b, *c;
    for (float** each : {&a, &b, &c}) cudaMalloc(each, host.size() * sizeof(float));
    for (float* each : {a, b}) cudaMemcpy(each, host.data(), host.size() * sizeof(float), cudaMemcpyHostToDevice);
    auto start = std::chrono::steady_clock::now();
    multiply<<<dim3(SIZE / TILE, SIZE / TILE), dim3(TILE, TILE)>>>(a, b, c, SIZE);
    cudaMemcpy(host.data(), c, host.size() * sizeof(float), cudaMemcpyDeviceToHost);
    printf("%f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    for (float* each : {a, b, c}) cudaFree(each);
    return host != std::vector<float>(SIZE * SIZE, 4 * SIZE);
}
