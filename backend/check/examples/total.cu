// Every thread updates the same address. Add up within each block first.
constexpr int N = 1 << 18, BLOCK = 256;

__global__ void total(const float* values, float* sum) {
    atomicAdd(sum, values[blockIdx.x * BLOCK + threadIdx.x]);
}

int main() {
    float* values;
    cudaMalloc(&values, (N + 1) * sizeof(float));
    cudaMemset(values, 0, (N + 1) * sizeof(float));
    total<<<N / BLOCK, BLOCK>>>(values, values + N);
    cudaFree(values);
}
