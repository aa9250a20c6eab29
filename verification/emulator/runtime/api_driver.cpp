// The little of the driver's API that programs need for tensor maps.
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <cstring>

#include "api.h"

static TensorMap tensor_map(CUtensorMapDataType type, u32 rank, void* address, const cuuint64_t* sizes, const cuuint64_t* strides,
                            const cuuint32_t* box, const cuuint32_t* steps, CUtensorMapSwizzle swizzle) {
    constexpr u8 element_bytes[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};
    auto expect = [](bool holds, const char* why) { require(holds, cudaErrorInvalidValue, why); };
    expect(rank >= 1 && rank <= 5, "a tensor has 1 to 5 dimensions");
    if (type >= std::size(element_bytes) || swizzle > CU_TENSOR_MAP_SWIZZLE_128B || steps[0] > 1) unsupported_call("this element type, swizzle or element stride of a tensor map");
    TensorMap map = {u64(address), {}, {}, TensorMap::MARK, {}, {}, u8(rank), element_bytes[type], u8(swizzle ? 16 << swizzle : 0)};
    expect(map.address % 16 == 0, "the tensor's address must be a multiple of 16 bytes");
    for (u32 axis = 0; axis < rank; axis++) {
        expect(sizes[axis] && box[axis] && box[axis] <= 256 && steps[axis] && steps[axis] <= 8, "a size must not be 0, a box may have 256 elements a side, and an element stride is 1 to 8");
        map.sizes[axis] = sizes[axis], map.box[axis] = box[axis], map.steps[axis] = steps[axis];
        if (axis) expect((map.strides[axis - 1] = strides[axis - 1]) % 16 == 0, "each stride must be a multiple of 16 bytes");
    }
    u32 row_bytes = box[0] * map.element_bytes;
    expect(row_bytes % 16 == 0 && (!swizzle || row_bytes <= map.swizzle_bytes), "a row of the box must be a multiple of 16 bytes, and no longer than its swizzle");
    return map;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap* made, CUtensorMapDataType type, cuuint32_t rank, void* address, const cuuint64_t* sizes, const cuuint64_t* strides,
                                const cuuint32_t* box, const cuuint32_t* steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion, CUtensorMapFloatOOBfill fill) try {
    ApiCall call(__func__);
    if (interleave || fill) unsupported_call("a tensor map that is interleaved, or filled with NaN");
    TensorMap map = tensor_map(type, rank, address, sizes, strides, box, steps, swizzle);
    *made = {}, memcpy(made, &map, sizeof map);
    return CUDA_SUCCESS;
} catch (cudaError_t) { return CUDA_ERROR_INVALID_VALUE; }

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuGetErrorName(CUresult error, const char** name) { return *name = error ? "CUDA_ERROR_INVALID_VALUE" : "CUDA_SUCCESS", CUDA_SUCCESS; }
CUresult cuGetErrorString(CUresult error, const char** words) { return *words = cudaGetErrorString(cudaError_t(error)), CUDA_SUCCESS; }

static void find_entry_point(const char* name, void** function, cudaDriverEntryPointQueryResult* status) {
    if (strcmp(name, "cuTensorMapEncodeTiled")) unsupported_call(text("the call %s", name).c_str());
    *function = reinterpret_cast<void*>(cuTensorMapEncodeTiled);
    if (status) *status = cudaDriverEntryPointSuccess;
}

EXPORT cudaError_t cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long, cudaDriverEntryPointQueryResult* status)
    API(find_entry_point(name, function, status))
EXPORT cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned, unsigned long long, cudaDriverEntryPointQueryResult* status)
    API(find_entry_point(name, function, status))
