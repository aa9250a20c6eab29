#pragma once

#include <c10/cuda/CUDAException.h>

#define AT_CUDA_CHECK C10_CUDA_CHECK
