#include "csrc/host/staging.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

namespace mpsx::host {
namespace {

// A row shorter than this costs more in loop overhead than in copying.
constexpr int64_t kShortRow = 8;

struct Strided {
  char* data;
  int64_t row_stride, column_stride;
};

template <int Size>
void copy_elements(Strided to, Strided from, int64_t rows, int64_t columns) {
  const bool walk_down = (columns < kShortRow && rows > columns) ||
                         (rows >= kShortRow && is_inner(from.row_stride, from.column_stride) &&
                          from.column_stride != 0);
  if (walk_down) {
    std::swap(rows, columns);
    std::swap(to.row_stride, to.column_stride);
    std::swap(from.row_stride, from.column_stride);
  }
  for (int64_t row = 0; row < rows; ++row) {
    char* target = to.data + row * to.row_stride * Size;
    const char* source = from.data + row * from.row_stride * Size;
    if (to.column_stride == 1 && from.column_stride == 1) {
      std::memcpy(target, source, columns * Size);
    } else if (to.column_stride == 1 && from.column_stride == 0) {
      char value[Size];
      std::memcpy(value, source, Size);
      for (int64_t i = 0; i < columns; ++i) std::memcpy(target + i * Size, value, Size);
    } else {
#pragma GCC unroll 4
      for (int64_t i = 0; i < columns; ++i) {
        std::memcpy(target + i * to.column_stride * Size, source + i * from.column_stride * Size,
                    Size);
      }
    }
  }
}

void copy(Strided to, Strided from, const Window& shape) {
  constexpr decltype(&copy_elements<1>) by_size[] = {
      copy_elements<1>, copy_elements<2>, copy_elements<4>, copy_elements<8>, copy_elements<16>};
  by_size[__builtin_ctzll(size_of(shape.dtype))](to, from, shape.rows, shape.columns);
}

Strided strided(const Window& window) {
  return {window.data, window.row_stride, window.column_stride};
}

Strided dense_like(const Window& window, const void* data) {
  return {static_cast<char*>(const_cast<void*>(data)), window.columns, 1};
}

}  // namespace

void copy(const Window& to, const Window& from) { copy(strided(to), strided(from), to); }

void copy_to_rows(void* rows, int64_t row_stride, Window from) {
  Strided to = {static_cast<char*>(rows), row_stride, 1};
  const int64_t size = size_of(from.dtype);
  const TransposeKernel transpose = kernels().transpose[__builtin_ctzll(size)];
  if (transpose && from.limit && from.row_stride == 1 && from.column_stride > 1 && from.rows > 1) {
    const int64_t done = transpose(rows, row_stride, from.data, from.column_stride, from.columns,
                                   from.rows, from.limit);
    if (done == from.columns) return;
    to.data += done * size;
    from.data += done * from.column_stride * size;
    from.columns -= done;
  }
  copy(to, strided(from), from);
}

void cast(void* to, DType to_dtype, const void* from, DType from_dtype, int64_t count) {
  if (same_bits(to_dtype, from_dtype)) {
    std::memcpy(to, from, count * size_of(to_dtype));
  } else if (const CastKernel kernel = kernels().cast[int(to_dtype)][int(from_dtype)]) {
    kernel(to, from, count);
  } else {
    // The 16-bit floats convert to and from their widened dtype only.
    const DType via = widened(widened(from_dtype) != from_dtype ? from_dtype : to_dtype);
    constexpr int64_t kChunk = 512;
    alignas(kMaxVectorBytes) char middle[kChunk * 8];
    for (int64_t i = 0; i < count; i += kChunk) {
      const int64_t some = std::min(kChunk, count - i);
      cast(middle, via, static_cast<const char*>(from) + i * size_of(from_dtype), from_dtype, some);
      cast(static_cast<char*>(to) + i * size_of(to_dtype), to_dtype, middle, via, some);
    }
  }
}

void gather(void* dense, DType dtype, const Window& from) {
  const int64_t count = from.rows * from.columns;
  if (from.is_dense()) return cast(dense, dtype, from.data, from.dtype, count);
  if (same_bits(dtype, from.dtype)) return copy_to_rows(dense, from.columns, from);
  char* uncast = workspace().uncast.bytes;
  copy_to_rows(uncast, from.columns, from);
  cast(dense, dtype, uncast, from.dtype, count);
}

void scatter(const Window& to, const void* dense, DType dtype) {
  const int64_t count = to.rows * to.columns;
  if (to.is_dense()) return cast(to.data, to.dtype, dense, dtype, count);
  if (same_bits(dtype, to.dtype)) return copy(strided(to), dense_like(to, dense), to);
  char* uncast = workspace().uncast.bytes;
  cast(uncast, to.dtype, dense, dtype, count);
  copy(strided(to), dense_like(to, uncast), to);
}

Workspace& workspace() {
  thread_local const auto mine = std::make_unique<Workspace>();
  return *mine;
}

}  // namespace mpsx::host
