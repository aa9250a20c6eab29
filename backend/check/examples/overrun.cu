// The grid is rounded up, so the last block has threads with no element.
constexpr int N = 1000, BLOCK = 256;

__global__ void number(int* out) {
    int i = blockIdx.x * BLOCK + threadIdx.x;
    out[i] = i;
}

int main() {
    int* out;
    cudaMalloc(&out, N * sizeof(int));
    number<<<(N + BLOCK - 1) / BLOCK, BLOCK>>>(out);
    cudaFree(out);
}
