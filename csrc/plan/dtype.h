// The element types that native kernels know.
#pragma once

#include <cstdint>

namespace mpsx {

#include "metal/kernels/codes.h"

constexpr int kDTypeCount = int(DType::ComplexDouble) + 1;

constexpr int64_t size_of(DType dtype) {
  constexpr int8_t sizes[kDTypeCount] = {1, 1, 1, 2, 4, 8, 2, 4, 8, 2, 2, 4, 8, 4, 8, 16};
  return sizes[int(dtype)];
}

using DTypeSet = uint32_t;

constexpr DTypeSet just(DType dtype) { return DTypeSet(1) << int(dtype); }
constexpr DTypeSet between(DType first, DType last) { return 2 * just(last) - just(first); }
constexpr bool contains(DTypeSet set, DType dtype) { return set & just(dtype); }

constexpr DTypeSet kBools = just(DType::Bool);
constexpr DTypeSet kIntegers = between(DType::Byte, DType::Long);
constexpr DTypeSet kWideUnsigneds = between(DType::UInt16, DType::UInt64);
constexpr DTypeSet kReals = between(DType::Half, DType::Double);
constexpr DTypeSet kComplexes = between(DType::ComplexFloat, DType::ComplexDouble);
constexpr DTypeSet kAllComplexes = kComplexes | just(DType::ComplexHalf);
constexpr DTypeSet kExact = kBools | kIntegers | kWideUnsigneds;

// What the kernels that are only for speed take. The base has the others.
constexpr DTypeSet kCommon =
    kBools | just(DType::Byte) | just(DType::Int) | just(DType::Long) | kReals;

// A dtype of the same size, whose kernels move every bit as it is.
constexpr DType bits_of(DType dtype) {
  constexpr DType by_size[] = {DType::Byte, DType::Short, DType::Int, DType::Long,
                               DType::ComplexDouble};
  return by_size[__builtin_ctzll(size_of(dtype))];
}

// The 16-bit floats are for storage: their arithmetic is float32's.
constexpr DType widened(DType dtype) {
  if (dtype == DType::Half || dtype == DType::BFloat16) return DType::Float;
  return dtype == DType::ComplexHalf ? DType::ComplexFloat : dtype;
}

}  // namespace mpsx
