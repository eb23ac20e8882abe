// Transposes a tile in registers. Staging uses it to read transposed operands, and to turn short
// rows into columns.
#include "csrc/host/simd/memory.h"

namespace mpsx::host {
namespace {

constexpr int kMaxLanes = 16;

template <Vector V>
V permute(V x, V lanes) {
#if defined(__clang__)
  return __builtin_shufflevector(x, lanes);
#else
  return __builtin_shuffle(x, lanes);
#endif
}

// Takes a vector's worth of rows at a time. Each row gets a slot of P lanes, so that rows which lie
// close together arrive in one load; P vectors then turn into P columns in log2(P) rounds.
template <typename T, int N, int P>
void transpose_slots(T* to, int64_t to_stride, const T* from, int64_t from_stride, int64_t rows,
                     int64_t columns) {
  using V = Vec<T, N>;
  constexpr int kRowsPerLoad = N / P;
  const V lanes = lane_numbers<V>() / P * T(from_stride) + lane_numbers<V>() % P;
  // Rows that are far apart are each a stream of their own.
  const int64_t ahead = from_stride <= 2 * N ? kPrefetchBytes : 2 * kCacheLine;
  for (int64_t row = 0; row < rows; row += N) {
    V x[P];
#pragma GCC unroll 16
    for (int i = 0; i < P; ++i) {
      x[i] = read<V>(from + (row + i * kRowsPerLoad) * from_stride);
      prefetch(from + (row + i * kRowsPerLoad) * from_stride, ahead);
      if constexpr (kRowsPerLoad > 1) x[i] = permute(x[i], lanes);
    }
#pragma GCC unroll 4
    for (int round = 1; round < P; round *= 2) {
      V y[P];
#pragma GCC unroll 8
      for (int i = 0; i < P / 2; ++i) {
        y[i] = shuffle<every_other<0>>(x[2 * i], x[2 * i + 1]);
        y[i + P / 2] = shuffle<every_other<1>>(x[2 * i], x[2 * i + 1]);
      }
#pragma GCC unroll 16
      for (int i = 0; i < P; ++i) x[i] = y[i];
    }
#pragma GCC unroll 16
    for (int i = 0; i < P; ++i) {
      if (i < columns) write(to + i * to_stride + row, x[i]);
    }
  }
}

template <typename T, int N, int P = 2>
void transpose_strip(T* to, int64_t to_stride, const T* from, int64_t from_stride, int64_t rows,
                     int64_t columns) {
  if constexpr (P < N) {
    if (from_stride > P || columns > P) {
      return transpose_strip<T, N, 2 * P>(to, to_stride, from, from_stride, rows, columns);
    }
  }
  transpose_slots<T, N, P>(to, to_stride, from, from_stride, rows, columns);
}

template <typename T>
MPSX_KERNEL int64_t transpose(void* target, int64_t to_stride, const void* source,
                              int64_t from_stride, int64_t rows, int64_t columns,
                              const void* limit) {
  constexpr int N = kLanes<Vec<T>> < kMaxLanes ? kLanes<Vec<T>> : kMaxLanes;
  const T* from = static_cast<const T*>(source);
  const int64_t room = static_cast<const T*>(limit) - from - (columns - 1) / N * N - N;
  rows -= rows % N;
  while (rows > 0 && (rows - 1) * from_stride > room) rows -= N;
  for (int64_t i = 0; i < columns && rows > 0; i += N) {
    transpose_strip<T, N>(static_cast<T*>(target) + i * to_stride, to_stride, from + i, from_stride,
                          rows, columns - i);
  }
  return rows;
}

}  // namespace

void MPSX_ISA::add_transpose_kernels(Kernels& table) {
  table.transpose[0] = transpose<unsigned char>;
  table.transpose[1] = transpose<unsigned short>;
  table.transpose[2] = transpose<unsigned int>;
  table.transpose[3] = transpose<unsigned long>;
}

}  // namespace mpsx::host
