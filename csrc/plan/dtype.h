// The element types that native kernels know.
#pragma once

#include <cstdint>

namespace mpsx {

// The name is c10::ScalarType's; the type is how kernels spell it.
#define MPSX_DTYPES(X)            \
  X(Bool, bool)                   \
  X(Byte, unsigned char)          \
  X(Char, signed char)            \
  X(Short, short)                 \
  X(Int, int)                     \
  X(Long, long)                   \
  X(UInt16, unsigned short)       \
  X(UInt32, unsigned int)         \
  X(UInt64, unsigned long)        \
  X(Half, half)                   \
  X(BFloat16, bfloat)             \
  X(Float, float)                 \
  X(Double, double)               \
  X(ComplexHalf, Complex<half>)   \
  X(ComplexFloat, Complex<float>) \
  X(ComplexDouble, Complex<double>)

enum class DType : uint8_t {
#define X(name, type) name,
  MPSX_DTYPES(X)
#undef X
};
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

// The 16-bit floats are for storage: their arithmetic is float32's.
constexpr DType widened(DType dtype) {
  if (dtype == DType::Half || dtype == DType::BFloat16) return DType::Float;
  return dtype == DType::ComplexHalf ? DType::ComplexFloat : dtype;
}

}  // namespace mpsx
