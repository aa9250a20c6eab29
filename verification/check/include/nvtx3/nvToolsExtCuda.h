#pragma once

#include <cuda.h>

#include "nvToolsExt.h"

NVTX_TEXT_NO_OPS(int, nvtxNameCuDevice, CUdevice device, )
NVTX_TEXT_NO_OPS(int, nvtxNameCuContext, CUcontext context, )
NVTX_TEXT_NO_OPS(int, nvtxNameCuStream, CUstream stream, )
NVTX_TEXT_NO_OPS(int, nvtxNameCuEvent, CUevent event, )
