#pragma once

#include <cuda_runtime_api.h>

#include "nvToolsExt.h"

NVTX_TEXT_NO_OPS(int, nvtxNameCudaDevice, int device, )
NVTX_TEXT_NO_OPS(int, nvtxNameCudaStream, cudaStream_t stream, )
NVTX_TEXT_NO_OPS(int, nvtxNameCudaEvent, cudaEvent_t event, )
