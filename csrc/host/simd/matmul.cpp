// Multiplies a few rows by a packed panel, with all the sums in registers. It needs AVX-512's 32.
#include "csrc/host/simd/memory.h"

namespace mpsx::host {
namespace {

using V = Vec<float>;

template <int Height, int Vectors>
MPSX_KERNEL void multiply(const Sliver& shared) {
  const Sliver s = shared;  // A copy cannot alias the output.
  const int64_t last = s.columns - (Vectors - 1) * kWidth<V>;
  V sums[Height][Vectors] = {};
  const float *left = s.left, *panel = s.panel;
#pragma GCC unroll 8
  for (int r = 0; r < Height; ++r)
    prefetch_span<Vectors * kVectorBytes>(reinterpret_cast<char*>(s.out + r * s.out_stride), 0);
  for (int64_t k = 0; k < s.depth; ++k, left += s.left_step, panel += kPanelColumns) {
    V row[Vectors];
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) row[v] = read<V>(panel + v * kWidth<V>);
#pragma GCC unroll 8
    for (int r = 0; r < Height; ++r) {
      const V factor = splat<V>(left[r * s.left_stride]);
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) sums[r][v] = fma(factor, row[v], sums[r][v]);
    }
  }
#pragma GCC unroll 8
  for (int r = 0; r < Height; ++r) {
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      const int64_t count = v + 1 < Vectors ? kWidth<V> : last;
      if (s.addend) {
        sums[r][v] += load<float, V>(
            reinterpret_cast<const char*>(s.addend + r * s.addend_stride + v * kWidth<V>), count);
      }
      store<float>(reinterpret_cast<char*>(s.out + r * s.out_stride + v * kWidth<V>), sums[r][v],
                   count);
    }
  }
}

template <int Height>
void add_heights(Kernels& table) {
  const MatmulKernel widths[] = {multiply<Height, 1>, multiply<Height, 2>, multiply<Height, 3>,
                                 multiply<Height, 4>};
  std::memcpy(table.matmul[Height - 1], widths, sizeof(widths));
  if constexpr (Height > 1) add_heights<Height - 1>(table);
}

template <int Bytes>
void add_if_wide(Kernels& table) {
  if constexpr (Bytes == 64) add_heights<kSliverRows * Bytes / 64>(table);
}

}  // namespace

void MPSX_ISA::add_matmul_kernels(Kernels& table) { add_if_wide<kVectorBytes>(table); }

}  // namespace mpsx::host
