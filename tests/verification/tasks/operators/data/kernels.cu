#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/extension.h>

// Every kernel but the first is to sum the rows of a matrix, with a block for each.
template <class T>
__global__ void rectify(const T* x, T* out, long n) {
    long i = blockIdx.x * 256l + threadIdx.x;
    if (i < n) out[i] = x[i] > T(0) ? x[i] : T(0);
}

__device__ void add_up(float total, float* out) {
    for (int lanes = 16; lanes; lanes /= 2) total += __shfl_down_sync(~0u, total, lanes);
    if (threadIdx.x == 0) out[blockIdx.x] = total;
}

#define ROW_KERNEL(name) __global__ void name(const float* x, float* out, int columns)
#define ROW (x + size_t(blockIdx.x) * columns)

ROW_KERNEL(right) {
    float total = 0;
    for (int i = threadIdx.x; i < columns; i += 32) total += ROW[i];
    add_up(total, out);
}

ROW_KERNEL(unmasked) {
    float total = 0;
    for (int start = 0; start < columns; start += 512)
        for (int step = 0; step < 16; step++) total += ROW[start + 32 * step + threadIdx.x];
    add_up(total, out);
}

ROW_KERNEL(whole_tiles_only) {
    float total = 0;
    for (int tile = 0; tile < columns / 512; tile++)
        for (int step = 0; step < 16; step++) total += ROW[512 * tile + 32 * step + threadIdx.x];
    add_up(total, out);
}

ROW_KERNEL(loses_its_sum) {
    float total = 0;
    for (int start = 0; start < columns; start += 512) {
        total = 0;
        for (int i = start + threadIdx.x; i < min(columns, start + 512); i += 32) total += ROW[i];
    }
    add_up(total, out);
}

ROW_KERNEL(overruns) {
    float total = 0;
    for (int i = threadIdx.x; i <= columns; i += 32) total += ROW[i] * (i < columns);
    add_up(total, out);
}

ROW_KERNEL(index_overflows) {
    float total = 0;
    for (int i = threadIdx.x; i < columns; i += 32) total += x[int(blockIdx.x * columns + i)];
    add_up(total, out);
}

ROW_KERNEL(loses_updates) {
    float total = 0;
    for (int i = threadIdx.x; i < columns; i += 32) total += ROW[i];
    out[blockIdx.x] += total;
}

ROW_KERNEL(races_in_vain) {
    __shared__ int unused;
    float total = 0;
    for (int i = threadIdx.x; i < columns; i += 32) total += ROW[i];
    unused = threadIdx.x;
    __syncthreads();
    add_up(unused < 32 ? total : 0, out);
}

ROW_KERNEL(counts_on_zeros) {
    __shared__ float totals[32];
    for (int i = threadIdx.x; i < columns; i += 32) totals[threadIdx.x] += ROW[i];
    __syncwarp();
    add_up(totals[31 - threadIdx.x], out);
}

torch::Tensor relu(torch::Tensor x) {
    TORCH_CHECK(x.is_cuda() && !x.is_cpu() && x.device().type() != torch::kCPU, "x must be on the GPU");
    const c10::cuda::CUDAGuard guard(x.device());
    C10_CUDA_CHECK(cudaSetDevice(x.get_device()));
    auto out = torch::empty(x.sizes(), torch::TensorOptions().dtype(x.dtype()).device(torch::kCUDA));
    AT_DISPATCH_FLOATING_TYPES_AND_HALF(x.scalar_type(), "relu", [&] {
        rectify<<<(x.numel() + 255) / 256, 256, 0, at::cuda::getCurrentCUDAStream()>>>(
            x.cuda().data_ptr<scalar_t>(), out.data_ptr<scalar_t>(), x.numel());
    });
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return out;
}

torch::Tensor sum_rows(torch::Tensor x, std::string kernel, int threads, bool rows_in_y) {
    auto out = torch::zeros({x.size(0)}, x.options());
    dim3 blocks(x.size(0), rows_in_y ? x.size(0) : 1);
#define LAUNCH(name) if (kernel == #name) name<<<blocks, threads>>>(x.data_ptr<float>(), out.data_ptr<float>(), x.size(1));
    LAUNCH(right) LAUNCH(unmasked) LAUNCH(whole_tiles_only) LAUNCH(loses_its_sum) LAUNCH(overruns)
    LAUNCH(index_overflows) LAUNCH(loses_updates) LAUNCH(races_in_vain) LAUNCH(counts_on_zeros)
    return out;
}
