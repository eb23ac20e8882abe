// Finds an element's offsets from its position, with a multiplication in place of each division.
#pragma once

#include "metal/kernels/params.h"
#include "metal/math/integer_division.h"

// Gives the quotient, and leaves the remainder.
template <typename Index>
inline Index divide(thread Index& position, constant Extent<Index>& extent) {
  const Index quotient = divide_by_magic(position, MagicDivisor{extent.multiplier, extent.shift});
  position -= quotient * extent.size;
  return quotient;
}

template <typename Index, int N>
struct Offsets {
  Index of[N];
};

template <typename Index, int N>
inline Offsets<Index, N> locate(constant Shape<Index, N>& shape, Index position) {
  Offsets<Index, N> offsets = {};
  for (int d = 0; d < shape.rank; ++d) {
    const Index next = d + 1 < shape.rank ? divide(position, shape.extents[d]) : 0;
    MPSX_UNROLL
    for (int k = 0; k < N; ++k) offsets.of[k] += position * shape.strides[d][k];
    position = next;
  }
  return offsets;
}

template <typename T>
inline T lesser(T a, T b) {
  return a < b ? a : b;
}

template <typename T>
inline T greater(T a, T b) {
  return a < b ? b : a;
}
