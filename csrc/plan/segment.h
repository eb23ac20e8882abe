// A reduction over segments of one axis, or its gradient.
//
// The data is [batch..., rows, inner...], the bounds are [batch..., segments (+ 1)], and the
// reduced tensor is [batch..., segments, inner...]. The bounds and the reduced tensor are
// contiguous; for a gradient, so is the data.
#pragma once

#include "csrc/plan/reduce.h"

namespace mpsx {

// Each reduction, its reducer, its gradient in metal/math/ and that gradient's reducer.
#define MPSX_SEGMENT_OPS(X)         \
  X(Sum, Sum, SumGradient, Sum)     \
  X(Mean, Sum, SumGradient, Sum)    \
  X(Min, Min, MinGradient, MinTies) \
  X(Max, Max, MaxGradient, MaxTies) \
  X(Product, Product, ProductGradient, Product)

enum class SegmentOp {
#define X(name, reducer, gradient, summary) name,
  MPSX_SEGMENT_OPS(X)
#undef X
      kCount
};

constexpr ReduceOp reducer_of(SegmentOp op, bool backward) {
#define X(name, reducer, gradient, summary) {ReduceOp::reducer, ReduceOp::summary},
  constexpr ReduceOp reducers[][2] = {MPSX_SEGMENT_OPS(X)};
#undef X
  return reducers[int(op)][backward];
}

constexpr bool gradient_reads_data(SegmentOp op) {
  return op != SegmentOp::Sum && op != SegmentOp::Mean;
}

struct SegmentPlan {
  SegmentOp op;
  bool backward = false;
  Operand data;
  Operand bounds;
  Operand reduced;    // The result; backward, its gradient.
  Operand data_grad;  // Backward only. It may be the data itself.
  bool bounds_are_offsets = false;
  bool lengths_cover_rows = false;  // Else the engine only checks that they stay inside.
  bool may_report_late = false;     // An asynchronous engine need not wait for that check.
  bool has_initial = false;
  double initial = 0;  // The reduction's identity if none was given.
  int64_t segments = 0;
  int64_t rows = 0;
  int64_t row_stride = 0;
  Dims<1> batch;  // The data's strides, last dimension first.
  Dims<2> inner;  // Strides of the data and of the reduced tensor, in the data's memory order.
};

}  // namespace mpsx
