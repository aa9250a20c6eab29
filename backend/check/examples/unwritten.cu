// cudaMalloc does not clear memory, though on a GPU it often seems to.
__global__ void accumulate(float* sums) {
    sums[threadIdx.x] += threadIdx.x;
}

int main() {
    float* sums;
    cudaMalloc(&sums, 128 * sizeof(float));
    accumulate<<<1, 128>>>(sums);
    cudaFree(sums);
}
