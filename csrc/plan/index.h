// Moves elements between a table, one of whose dimensions an index picks along, and a dense tensor.
#pragma once

#include "csrc/plan/layout.h"
#include "csrc/plan/operand.h"

namespace mpsx {

// The functors of metal/math/ that scatter: the table's element becomes apply(dense's, table's).
#define MPSX_SCATTER_OPS(X) X(Copy) X(Add) X(Minimum) X(Maximum)

enum class IndexOp {
#define X(name) name,
  MPSX_SCATTER_OPS(X)
#undef X
      Gather,
  kCount
};

// A gather moves any dtype, as bytes.
constexpr DTypeSet kScatterDTypes =
    just(DType::Int) | just(DType::Long) | just(DType::Float) | just(DType::Double);

// An engine checks every index before it writes to the table.
struct IndexPlan {
  enum { kDense, kIndex, kTable };

  IndexOp op;
  Operand operands[3];
  // The size and stride of the table's indexed dimension. In `dims`, its stride is 0.
  int64_t choices = 0;
  int64_t stride = 0;
  bool counts_from_end = false;  // Whether an index may be negative.
  Dims<3> dims;

  int64_t lowest_index() const { return counts_from_end ? -choices : 0; }

  // The dimensions along which the index changes.
  Dims<1> index_dims() const {
    Dims<1> own;
    for (int d = 0; d < dims.rank(); ++d) {
      if (dims[d].stride[kIndex] != 0) own.push({dims[d].size, {dims[d].stride[kIndex]}});
    }
    own.sort();
    own.coalesce();
    return own;
  }
};

}  // namespace mpsx
