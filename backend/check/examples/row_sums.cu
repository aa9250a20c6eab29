// Each thread walks a row of its own, so a warp's reads are a whole row apart.
constexpr int ROWS = 65536, COLUMNS = 32, BLOCK = 256;

__global__ void row_sums(const float* matrix, float* sums) {
    int row = blockIdx.x * BLOCK + threadIdx.x;
    float sum = 0;
    for (int column = 0; column < COLUMNS; column++)
        sum += matrix[row * COLUMNS + column];
    sums[row] = sum;
}

int main() {
    float *matrix, *sums;
    cudaMalloc(&matrix, ROWS * COLUMNS * sizeof(float));
    cudaMalloc(&sums, ROWS * sizeof(float));
    cudaMemset(matrix, 0, ROWS * COLUMNS * sizeof(float));
    row_sums<<<ROWS / BLOCK, BLOCK>>>(matrix, sums);
    cudaFree(matrix);
    cudaFree(sums);
}
