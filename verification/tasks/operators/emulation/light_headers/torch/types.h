// The part of PyTorch that most extensions use, which compiles several times as fast as the whole.
// kernelforge_named.h has the headers of the operators that the source names.
#pragma once

#define AT_PER_OPERATOR_HEADERS
#include <ATen/Dispatch.h>
#include <ATen/core/Tensor.h>

#include <algorithm>
#include <cfloat>
#include <iostream>
#include <numeric>

#include "kernelforge_named.h"

namespace torch {
using namespace at;
using std::nullopt;
using std::optional;
using Dtype = ScalarType;

constexpr Dtype kUInt8 = kByte, kInt8 = kChar, kInt16 = kShort, kInt32 = kInt, kInt64 = kLong;
constexpr Dtype kU8 = kByte, kI8 = kChar, kI16 = kShort, kI32 = kInt, kI64 = kLong;
constexpr Dtype kFloat16 = kHalf, kFloat32 = kFloat, kFloat64 = kDouble, kF16 = kHalf, kF32 = kFloat, kF64 = kDouble;
}
