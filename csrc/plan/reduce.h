// A reduction over some dimensions of one input.
#pragma once

#include "csrc/plan/layout.h"
#include "csrc/plan/operand.h"

namespace mpsx {

// Each reducer of metal/math/, and the dtypes that it reads.
#define MPSX_REDUCE_OPS(X)             \
  X(Sum, kExact | kReals | kComplexes) \
  X(NanSum, kReals | kComplexes)       \
  X(ArgMin, kIntegers | kReals)        \
  X(ArgMax, kIntegers | kReals)        \
  X(CountNonzero, kCommon)             \
  X(All, kCommon | kIntegers)          \
  X(Deviation, just(DType::Double))    \
  X(Min, kCommon & ~kBools)            \
  X(Max, kCommon & ~kBools)            \
  X(Product, kReals)                   \
  X(MinTies, kReals)                   \
  X(MaxTies, kReals)

enum class ReduceOp {
#define X(name, dtypes) name,
  MPSX_REDUCE_OPS(X)
#undef X
      kCount
};

constexpr DTypeSet dtypes_of(ReduceOp op) {
#define X(name, dtypes) dtypes,
  constexpr DTypeSet sets[] = {MPSX_REDUCE_OPS(X)};
#undef X
  return sets[int(op)];
}

constexpr bool gives_index(ReduceOp op) { return op == ReduceOp::ArgMin || op == ReduceOp::ArgMax; }

constexpr bool is_sum(ReduceOp op) { return op == ReduceOp::Sum || op == ReduceOp::NanSum; }
constexpr bool is_only_for_segments(ReduceOp op) { return op >= ReduceOp::Product; }
constexpr bool gives_integer(ReduceOp op) {
  return gives_index(op) || op == ReduceOp::CountNonzero;
}

// The dtype of the result, unless the caller asks for another.
constexpr DType usual_result(ReduceOp op, DType dtype) {
  if (op == ReduceOp::All) return DType::Bool;
  return gives_integer(op) || (is_sum(op) && contains(kExact, dtype)) ? DType::Long : dtype;
}

// The dtype that a reducer computes in. Exact sums wrap at 64 bits.
constexpr DType lane_dtype(ReduceOp op, DType dtype) {
  if (!contains(kExact, dtype)) return widened(dtype);
  if (op == ReduceOp::Sum) return DType::UInt64;
  return dtype == DType::Long ? DType::Long : DType::Int;
}

struct ReducePlan {
  ReduceOp op;
  DType dtype;  // The input is cast to it.
  Operand input;
  Operand output;
  Dims<2> kept;     // Strides of the input and of the output.
  Dims<2> reduced;  // Strides of the input and of the index that an arg-reduction gives.

  // Collapses the dimensions that were pushed, in any order, to the fewest in memory order.
  void collapse() {
    kept.sort();
    kept.coalesce();
    reduced.sort();
    reduced.coalesce();
  }

  // Columns: neighbours in memory belong to different outputs. Otherwise, rows.
  bool is_columns() const { return is_inner(kept[0].stride[0], reduced[0].stride[0]); }
};

}  // namespace mpsx
