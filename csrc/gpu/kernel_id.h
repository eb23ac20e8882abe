// Names every kernel that the engine can launch.
#pragma once

#include <string>
#include <vector>

#include "csrc/gpu/driver.h"
#include "csrc/plan/engine.h"

namespace mpsx::gpu {

// `Wide` means 64-bit indexing. The `Mixed` ones have that too, and operands of any dtype; only
// their `Doubles` forms take the double-precision ones.
// clang-format off
#define MPSX_STRATEGIES(X)                                                      \
  X(MapVectors) X(MapVectorsWide) X(MapElements) X(MapMixed) X(MapMixedDoubles) \
  X(Rows) X(RowsWide) X(ShortRows) X(Columns) X(ColumnsWide) X(NarrowColumns)   \
  X(RowsMixed) X(RowsMixedDoubles) X(ColumnsMixed) X(ColumnsMixedDoubles)       \
  X(JoinSplits) X(JoinSplitsWide)                                               \
  X(SegmentRows) X(SegmentColumns) X(SegmentElements) X(JoinPieces)             \
  X(GatherVectors) X(GatherElements) X(Scatter)                                 \
  X(CheckIndices) X(SumLengths) X(ScanLengths) X(CopyOffsets) X(FindOwners)
// clang-format on

enum class Strategy : uint8_t {
#define X(name) name,
  MPSX_STRATEGIES(X)
#undef X
      kCount
};

struct KernelId {
  Strategy strategy;
  uint8_t op = 0;  // An ElementwiseOp, a ReduceOp, a SegmentOp or an IndexOp.
  DType dtype = DType::Bool;
  bool backward = false;

  uint32_t key() const {
    return uint32_t(strategy) | op << 8 | uint32_t(dtype) << 16 | backward << 24;
  }
  // Such as "Rows_Sum_Float". It is the entry point's name too.
  std::string name() const;
  // The header under metal/kernels/ that it needs, and its type there.
  const char* header() const;
  std::string type() const;
};

constexpr DTypeSet kDoubles = just(DType::Double) | just(DType::ComplexDouble);

std::vector<KernelId> all_kernels(Target target);

// A mean is a sum, to the kernels.
constexpr SegmentOp kernel_op(SegmentOp op) { return op == SegmentOp::Mean ? SegmentOp::Sum : op; }

// How many elements make a vector.
constexpr int64_t vector_width(DType dtype) { return kVectorBytes / size_of(dtype); }

// No reducer's total is larger.
constexpr int64_t max_total_bytes(DType dtype) { return contains(kDoubles, dtype) ? 32 : 16; }

}  // namespace mpsx::gpu
