// Nothing makes the second stream wait for the first. Record an event, and wait for it.
__global__ void fill(int* data) { data[threadIdx.x] = threadIdx.x; }

__global__ void twice(const int* data, int* out) { out[threadIdx.x] = 2 * data[threadIdx.x]; }

int main() {
    int *data, *out;
    cudaMalloc(&data, 256 * sizeof(int));
    cudaMalloc(&out, 256 * sizeof(int));
    cudaStream_t first, second;
    cudaStreamCreate(&first);
    cudaStreamCreate(&second);
    fill<<<1, 256, 0, first>>>(data);
    twice<<<1, 256, 0, second>>>(data, out);
    cudaDeviceSynchronize();
    cudaFree(data);
    cudaFree(out);
}
