// From a plan's dimensions to a kernel's.
#pragma once

#include <c10/util/Exception.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "csrc/gpu/driver.h"
#include "csrc/host/staging.h"
#include "csrc/plan/magic.h"

namespace mpsx::gpu {

constexpr int kLaneBits = std::countr_zero(unsigned(kSimdLanes));
constexpr int kGroupBits = std::countr_zero(unsigned(kGroupThreads));

// Both are 0 below 2.
inline int floor_log2(int64_t n) { return std::bit_width(uint64_t(n | 1)) - 1; }
inline int ceil_log2(int64_t n) { return n <= 1 ? 0 : floor_log2(n - 1) + 1; }

template <typename Index>
Extent<Index> extent(int64_t size) {
  const Magic magic = magic_for(std::max<int64_t>(size, 1), 8 * sizeof(Index));
  return {Index(size), Index(magic.multiplier), magic.shift};
}

// Of the dimensions from `first` on. The innermost is counted in vectors of `width`.
template <typename Index, int N>
void fill(Shape<Index, N>& shape, const Dims<N>& dims, int64_t width = 1, int first = 0) {
  shape.rank = std::max(dims.rank() - first, 0);
  TORCH_CHECK(shape.rank <= MaxRank<Index>::value, "A GPU kernel takes at most ",
              int(MaxRank<Index>::value), " dimensions that cannot be merged");
  for (int d = 0; d < shape.rank; ++d, width = 1) {
    const Dim<N> dim = dims[first + d];
    // Nothing is divided by the last size.
    if (d + 1 < shape.rank) shape.extents[d] = extent<Index>(dim.size / width);
    for (int k = 0; k < N; ++k) shape.strides[d][k] = dim.stride[k] * width;
  }
}

// The largest count or offset in these dimensions, or infinity if 32-bit shapes cannot hold them.
template <int N>
int64_t reach(const Dims<N>& dims) {
  if (dims.rank() > MaxRank<uint32_t>::value) return INT64_MAX / 2;
  int64_t most = dims.numel();
  for (int k = 0; k < N; ++k) {
    int64_t last = 0;
    for (int d = 0; d < dims.rank(); ++d) last += (dims[d].size - 1) * dims[d].stride[k];
    most = std::max(most, last);
  }
  return most;
}

// Whether operand k's strides, from dimension `first` on, keep it on a vector of `width`.
template <int N>
bool steps_by_vectors(const Dims<N>& dims, int k, int64_t width, int first = 0) {
  for (int d = first; d < dims.rank(); ++d) {
    if (dims[d].stride[k] % width != 0) return false;
  }
  return true;
}

inline Number number(const void* value, DType from, DType to) {
  Number result = {};
  host::cast(&result, to, value, from, 1);
  return result;
}

}  // namespace mpsx::gpu
