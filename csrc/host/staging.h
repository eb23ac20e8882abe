// The SIMD loops take dense elements of one dtype. Anything else is staged: copied, a small tile at
// a time, through a buffer that stays in the cache.
#pragma once

#include "csrc/host/kernels.h"

namespace mpsx::host {

constexpr int64_t kMaxStagedElements = 4096;

inline char* address(const Operand& operand, int64_t element = 0) {
  return static_cast<char*>(operand.buffer) + operand.offset + element * size_of(operand.dtype);
}

inline const char* limit_of(const Operand& operand) {
  return static_cast<const char*>(operand.buffer) + operand.extent;
}

// A two-dimensional part of an operand, strides in elements.
struct Window {
  char* data;
  DType dtype;
  int64_t rows, row_stride;
  int64_t columns, column_stride;
  const char* limit = nullptr;  // Given the end of the buffer, `gather` can read whole vectors.

  bool has_dense_rows() const { return columns == 1 || column_stride == 1; }
  bool is_dense() const { return has_dense_rows() && (rows == 1 || row_stride == columns); }
};

// Whether a cast would leave the bytes as they are.
constexpr bool same_bits(DType a, DType b) {
  constexpr DTypeSet wrapping = kIntegers | kWideUnsigneds;
  return a == b || (contains(wrapping, a) && contains(wrapping, b) && size_of(a) == size_of(b));
}

void cast(void* to, DType to_dtype, const void* from, DType from_dtype, int64_t count);
void copy(const Window& to, const Window& from);
void copy_to_rows(void* rows, int64_t row_stride, Window from);
// These take at most kMaxStagedElements.
void gather(void* dense, DType dtype, const Window& from);
void scatter(const Window& to, const void* dense, DType dtype);

// A thread's buffers. They are too large for the stack of an arbitrary thread.
struct Workspace {
  struct alignas(kMaxVectorBytes) Buffer {
    char bytes[kMaxStagedElements * 16 + 2 * kMaxVectorBytes];
  };
  Buffer staged[ElementwisePlan::kOperands];
  Buffer uncast;
  States states;
  alignas(kMaxVectorBytes) char totals[kMaxOutputs * ReduceKernels::kMaxTotalBytes];
};

Workspace& workspace();

}  // namespace mpsx::host
