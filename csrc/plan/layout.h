// Strided layouts: the dimensions that N operands share, innermost first, strides in elements.
#pragma once

#include <cstdint>

namespace mpsx {

// No dimension of size 1 is kept, so 63 of them would already pass the largest element count.
constexpr int kMaxDims = 64;

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

template <int N>
struct Dim {
  int64_t size = 1;
  int64_t stride[N] = {};
};

// Whether the first stride is the better one to walk. A stride of 0 gains nothing from being inner.
constexpr bool is_inner(int64_t stride, int64_t other) {
  return uint64_t(stride - 1) < uint64_t(other - 1);
}

template <int N>
class Dims {
 public:
  Dims() {}  // Not `= default`: that would clear the unused entries on every call.

  int rank() const { return rank_; }
  // Past the rank, a dimension of size 1.
  Dim<N> operator[](int d) const { return d < rank_ ? dims_[d] : Dim<N>{}; }

  int64_t numel() const {
    int64_t count = 1;
    for (int d = 0; d < rank_; ++d) count *= dims_[d].size;
    return count;
  }

  void push(Dim<N> dim) {
    if (dim.size != 1) dims_[rank_++] = dim;
  }

  // Puts the dimensions in the first operand's memory order.
  void sort() {
    for (int d = 1; d < rank_; ++d) {
      const Dim<N> dim = dims_[d];
      int place = d;
      for (; place > 0 && is_inner(dim.stride[0], dims_[place - 1].stride[0]); --place) {
        dims_[place] = dims_[place - 1];
      }
      dims_[place] = dim;
    }
  }

  // Joins neighbours that every operand can walk as one.
  void coalesce() {
    int kept = 0;
    for (int d = 0; d < rank_; ++d) {
      bool joins = kept > 0;
      for (int k = 0; joins && k < N; ++k) {
        joins = dims_[d].stride[k] == dims_[kept - 1].stride[k] * dims_[kept - 1].size;
      }
      if (joins) {
        dims_[kept - 1].size *= dims_[d].size;
      } else {
        dims_[kept++] = dims_[d];
      }
    }
    rank_ = kept;
  }

 private:
  int rank_ = 0;
  union {
    Dim<N> dims_[kMaxDims];
  };
};

// Walks non-empty dimensions in order, keeping each operand's offset. It wraps at the end.
template <int N>
class Cursor {
 public:
  Cursor(const Dims<N>& dims, int64_t position) : dims_(dims) {
    for (int d = 0; d < dims.rank(); ++d) {
      index_[d] = 0;
      if (position == 0) continue;
      index_[d] = position % dims[d].size;
      position /= dims[d].size;
      for (int k = 0; k < N; ++k) offset[k] += index_[d] * dims[d].stride[k];
    }
  }

  void next() {
    for (int d = 0; d < dims_.rank(); ++d) {
      const Dim<N> dim = dims_[d];
      const bool carries = ++index_[d] == dim.size;
      for (int k = 0; k < N; ++k) offset[k] += dim.stride[k] * (carries ? 1 - dim.size : 1);
      if (!carries) return;
      index_[d] = 0;
    }
  }

  int64_t offset[N] = {};

 private:
  const Dims<N>& dims_;
  int64_t index_[kMaxDims];
};

// Cuts two dimensions into tiles; the others follow whole.
template <int N>
class Tiling {
 public:
  Tiling(Dim<N> first, int64_t first_step, Dim<N> second, int64_t second_step, const Dims<N>& rest,
         int rest_from)
      : size_{first.size, second.size}, step_{first_step, second_step} {
    push(first, first_step, N);
    push(second, second_step, N + 1);
    for (int d = rest_from; d < rest.rank(); ++d) push(rest[d], 1, -1);
  }

  int64_t count() const { return dims_.numel(); }

  // Calls f(offsets, first size, second size) for the tiles from `begin` to `end`.
  template <typename F>
  void for_each(int64_t begin, int64_t end, F f) const {
    if (begin >= end) return;
    Cursor<N + 2> at(dims_, begin);
    for (int64_t tile = begin; tile < end; ++tile, at.next()) {
      const int64_t first = size_[0] - at.offset[N], second = size_[1] - at.offset[N + 1];
      f(at.offset, first < step_[0] ? first : step_[0], second < step_[1] ? second : step_[1]);
    }
  }

 private:
  // Two more "operands" keep the position along the tiled dimensions.
  void push(Dim<N> dim, int64_t step, int position) {
    Dim<N + 2> tiles = {dim.size <= step ? dim.size > 0 : ceil_div(dim.size, step)};
    for (int k = 0; k < N; ++k) tiles.stride[k] = dim.stride[k] * step;
    if (position >= 0) tiles.stride[position] = step;
    dims_.push(tiles);
  }

  int64_t size_[2], step_[2];
  Dims<N + 2> dims_;
};

}  // namespace mpsx
