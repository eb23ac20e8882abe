#include "csrc/host/run_reducer.h"

#include <algorithm>

namespace mpsx::host {
namespace {

// Narrower than this, a tile's rows are too short for the prefetcher.
constexpr int64_t kMinTileWidth = 256;
// Whole cache lines, and whole groups of vectors, for every dtype.
constexpr int64_t kWidthMultiple = 64;
// A smaller input is likely to be in the cache.
constexpr int64_t kMinPrefetchedBytes = 8 << 20;

}  // namespace

RunShape::RunShape(ReduceOp op, DType dtype, const Operand& input, int64_t row_stride,
                   int64_t columns, int64_t column_stride)
    : kernels(host::kernels().reduce[int(op)][int(dtype)]),
      dtype(dtype),
      input(input),
      row_stride(row_stride),
      columns(columns),
      column_stride(column_stride),
      is_staged(!same_bits(input.dtype, dtype) || (columns > 1 ? column_stride : row_stride) != 1) {
  set_width(is_staged ? kMinTileWidth : kMaxOutputs);
  piece = columns > 1 ? kernels.column_piece : kernels.row_piece;
  if (is_staged) piece = std::min(piece, kMaxStagedElements / width);
}

void RunShape::set_width(int64_t most) {
  width = columns;
  if (columns > most) {
    const int64_t even = ceil_div(columns, ceil_div(columns, most));
    width = ceil_div(even, kWidthMultiple) * kWidthMultiple;
  }
  max_runs = width * kMaxRuns <= kMaxOutputs ? kMaxRuns : kMaxOutputs / width;
}

void RunShape::share_columns(int64_t threads) {
  if (threads == 1 || columns <= kMinTileWidth) return;
  const int64_t tiles = ceil_div(ceil_div(columns, width), threads) * threads;
  set_width(std::max(kMinTileWidth, ceil_div(columns, tiles)));
}

void RunReducer::set_runs(int64_t count, int64_t stride, int64_t rows) {
  const int64_t bytes = stride * size_of(shape_.input.dtype);
  for (int64_t i = 0; i < count; ++i) {
    start[i] = i * bytes;
    length[i] = rows;
  }
}

Runs RunReducer::runs(const char* base, int64_t count, int64_t width) const {
  const Operand& input = shape_.input;
  return {.base = base,
          .limit = limit_of(input),
          .start = start,
          .length = length,
          .count = count,
          .width = width,
          .row_stride = shape_.row_stride * size_of(input.dtype),
          .prefetches = input.extent >= kMinPrefetchedBytes};
}

void RunReducer::reduce(const char* base, int64_t count, int64_t width) {
  if (shape_.is_staged) return reduce_staged(base, count, width);
  shape_.kernels.reduce(runs(base, count, width), space_.states, 0);
}

void RunReducer::reduce_staged(const char* base, int64_t count, int64_t width) {
  char* dense = space_.staged[0].bytes;
  const int64_t size = size_of(shape_.dtype);
  int64_t staged_start[kMaxRuns];
  for (int64_t first = 0, last = 0; first < count; first = last) {
    int64_t used = 0;
    for (; last < count && used + length[last] * width <= kMaxStagedElements; ++last) {
      staged_start[last] = used * size;
      if (length[last] == 0) continue;
      gather(dense + used * size, shape_.dtype,
             {const_cast<char*>(base) + start[last], shape_.input.dtype, length[last],
              shape_.row_stride, width, shape_.column_stride, limit_of(shape_.input)});
      used += length[last] * width;
    }
    const Runs staged = {.base = dense,
                         .limit = dense + sizeof(Workspace::Buffer),
                         .start = staged_start + first,
                         .length = length + first,
                         .count = last - first,
                         .width = width,
                         .row_stride = width * size};
    shape_.kernels.reduce(staged, space_.states, first * width);
  }
}

void RunReducer::absorb_run(const char* base, int64_t rows, int64_t width, void* totals,
                            IndexMap map) {
  const int64_t piece = shape_.piece, stride = piece * shape_.row_stride;
  map.per_group = piece * map.per_row;
  for (int64_t left = rows; left > 0;) {
    const int64_t count = std::min(shape_.max_runs, ceil_div(left, piece));
    set_runs(count, stride, piece);
    length[count - 1] = std::min(piece, left - (count - 1) * piece);
    reduce(base, count, width);
    shape_.kernels.absorb(totals, space_.states, count, width, map);
    left -= count * piece;
    map.first += count * map.per_group;
    if (left > 0) base += count * stride * size_of(shape_.input.dtype);
  }
}

namespace {

template <typename Finish>
void store(const Window& out, DType dtype, char* buffer, Finish finish) {
  const bool is_direct = out.is_dense() && same_bits(out.dtype, dtype);
  finish(out.rows * out.columns, is_direct ? out.data : buffer);
  if (!is_direct) scatter(out, buffer, dtype);
}

}  // namespace

void RunReducer::store_states(const Window& out) {
  store(out, shape_.kernels.result, space_.staged[0].bytes,
        [&](int64_t count, void* to) { shape_.kernels.finish(space_.states, count, to); });
}

void RunReducer::store_totals(const void* totals, const Window& out) {
  store(out, shape_.kernels.total_result, space_.staged[0].bytes,
        [&](int64_t count, void* to) { shape_.kernels.finish_totals(totals, count, to); });
}

}  // namespace mpsx::host
