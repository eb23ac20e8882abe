// Cuts an elementwise plan into tiles for the SIMD loop.
#include <algorithm>
#include <atomic>

#include "csrc/host/engine.h"
#include "csrc/host/threads.h"

namespace mpsx::host {
namespace {

// The thresholds were set with the `division` and `arithmetic` families of `bench`.

// Tiles that need no staging only have to be small enough to share among threads.
constexpr int64_t kMinDirectElements = 8192, kMaxDirectElements = 65536, kTilesPerThread = 8;
// Staged operands share the L1 cache.
constexpr int64_t kStagedTileBytes = 8192;
// A smaller tile is mostly overhead.
constexpr int64_t kMinPlaneElements = 32;
// A transposed operand is read in tiles this wide, so that its cache lines are used whole.
constexpr int64_t kTransposedColumns = 64;

constexpr int kOut = ElementwisePlan::kOut, kOperands = ElementwisePlan::kOperands;

// The dimension that tiles should take their rows from.
int best_rows(const ElementwisePlan& plan) {
  const Dims<kOperands>& dims = plan.dims;
  int rows = 1;
  for (int k = 1; k <= inputs_of(plan.op); ++k) {
    if (dims[0].stride[k] <= 1) continue;
    // A transposed input is read along its own innermost dimension.
    for (int d = 2; d < dims.rank(); ++d) {
      if (is_inner(dims[d].stride[k], dims[rows].stride[k])) rows = d;
    }
  }
  for (int d = 1; d < dims.rank(); ++d) {
    if (dims[0].size * dims[rows].size < kMinPlaneElements && dims[d].size > dims[rows].size)
      rows = d;
  }
  return rows;
}

class ElementwiseJob {
 public:
  explicit ElementwiseJob(const ElementwisePlan& plan)
      : plan_(plan),
        kernel_(kernels().elementwise[int(plan.op)][int(plan.dtype)]),
        inputs_(inputs_of(plan.op)),
        columns_(plan.dims[0]),
        rows_(plan.dims[1]),
        planes_(plan.dims[2]),
        elements_(plan.dims.numel()) {
    // Short rows are staged into one long one, unless a row is cheap as one vector.
    const int64_t row_bytes = columns_.size * size_of(plan.dtype);
    const bool stays_in_rows =
        !divides_integers(plan.op) && (kernels().has_masked_stores || row_bytes == 32);
    flattens_ = rows_.size > 1 && row_bytes < (stays_in_rows ? 16 : 64);
    for (int k = 0; k <= inputs_; ++k) {
      const int64_t along = columns_.stride[k], down = rows_.stride[k];
      const bool is_fixed = k != kOut && along == 0 && (!flattens_ || down == 0);
      const bool is_dense =
          (along == 1 || columns_.size == 1) && (!flattens_ || down == columns_.size);
      kind_[k] = is_fixed ? ElementwiseTile::kOnePerRow : ElementwiseTile::kDense;
      staged_[k] = !same_bits(plan.operands[k].dtype, plan.dtype) || !(is_fixed || is_dense);
      transposes_ |= along > 1 && rows_.size > 1 && is_inner(down, along);
      if (plan.is_wide[k]) {
        const Operand& input = plan.operands[k];
        cast(wide_[k].bytes, widened(plan.dtype), address(input), input.dtype, 1);
        kind_[k] = ElementwiseTile::kOneWide;
        staged_[k] = false;
      }
      stages_ |= staged_[k];
    }
  }

  // Returns whether it met a zero divisor. A dry run writes nothing.
  bool run(bool dry) const {
    const int64_t staged_elements = std::min(
        kMaxStagedElements, kStagedTileBytes * (transposes_ ? 2 : 1) / size_of(plan_.dtype));
    const int64_t share = elements_ / (kTilesPerThread * threads_for(elements_)) / 1024 * 1024;
    const int64_t area =
        stages_ ? staged_elements : std::clamp(share, kMinDirectElements, kMaxDirectElements);
    if (elements_ <= area && plan_.dims.rank() <= 2) {
      constexpr int64_t kStart[kOperands] = {};
      return run_tile(kStart, columns_.size, rows_.size, 1, dry);
    }
    // Small planes go several to a tile, to hide the cost of a call.
    const int64_t plane = columns_.size * rows_.size;
    if (2 * plane <= area && !stages_ && !divides_integers(plan_.op)) {
      const Tiling<kOperands> stacks(planes_, area / plane, {}, 1, plan_.dims, 3);
      return run_all(stacks, [&](const int64_t* offset, int64_t planes, int64_t) {
        return run_tile(offset, columns_.size, rows_.size, planes, dry);
      });
    }
    int64_t width = std::min(columns_.size, area);
    if (transposes_) width = std::min(width, std::max(kTransposedColumns, area / rows_.size));
    const int64_t height = elements_ <= area ? rows_.size : area / width;
    // Where rows come from an outer dimension, planes interleave, so they are done while cached.
    if (width == columns_.size && is_inner(planes_.stride[kOut], rows_.stride[kOut])) {
      const Tiling<kOperands> slices(planes_, 1, rows_, height, plan_.dims, 3);
      return run_all(slices, [&](const int64_t* offset, int64_t, int64_t rows) {
        return run_tile(offset, width, rows, 1, dry);
      });
    }
    const Tiling<kOperands> tiles(columns_, width, rows_, height, plan_.dims, 2);
    return run_all(tiles, [&](const int64_t* offset, int64_t columns, int64_t rows) {
      return run_tile(offset, columns, rows, 1, dry);
    });
  }

 private:
  template <typename F>
  bool run_all(const Tiling<kOperands>& tiles, F run_one) const {
    std::atomic<bool> met_zero = false;
    parallel_for(tiles.count(), threads_for(elements_), [&](int64_t begin, int64_t end) {
      tiles.for_each(begin, end, [&](const int64_t* offset, int64_t first, int64_t second) {
        if (run_one(offset, first, second)) met_zero.store(true, std::memory_order_relaxed);
      });
    });
    return met_zero;
  }

  Window window(int k, const int64_t* offset, int64_t columns, int64_t rows) const {
    const Operand& operand = plan_.operands[k];
    return {address(operand, offset[k]), operand.dtype,    rows, rows_.stride[k], columns,
            columns_.stride[k],          limit_of(operand)};
  }

  ElementwiseTile::Input input(int k, Window from) const {
    if (kind_[k] == ElementwiseTile::kOneWide) return {wide_[k].bytes, 0, kind_[k]};
    const int64_t size = size_of(plan_.dtype);
    if (!staged_[k]) return {from.data, from.row_stride * size, kind_[k], planes_.stride[k] * size};
    if (kind_[k] == ElementwiseTile::kOnePerRow) from.columns = 1;
    const bool repeats =
        from.row_stride == 0 && (!flattens_ || kind_[k] == ElementwiseTile::kOnePerRow);
    if (repeats) from.rows = 1;
    char* dense = workspace().staged[k].bytes;
    gather(dense, plan_.dtype, from);
    return {dense, repeats ? 0 : from.columns * size, kind_[k]};
  }

  bool run_tile(const int64_t* offset, int64_t columns, int64_t rows, int64_t planes,
                bool dry) const {
    const Window out = window(kOut, offset, columns, rows);
    const int64_t size = size_of(plan_.dtype);
    const bool bypasses = !staged_[kOut] && elements_ * size >= kBypassCacheBytes && !is_in_place();
    // Staging would only copy it again.
    if (plan_.op == ElementwiseOp::Copy && stages_ && !transposes_) {
      const Window from = window(1, offset, columns, rows);
      if (from.dtype == out.dtype) {
        copy(out, from);
        return false;
      }
      if (from.is_dense() && !bypasses) {
        scatter(out, from.data, from.dtype);
        return false;
      }
    }
    ElementwiseTile tile = {.out = dry             ? nullptr
                                   : staged_[kOut] ? workspace().staged[kOut].bytes
                                                   : out.data,
                            .out_row_stride = (staged_[kOut] ? columns : out.row_stride) * size,
                            .rows = flattens_ ? 1 : rows,
                            .columns = flattens_ ? rows * columns : columns,
                            .bypass_cache = bypasses,
                            .planes = planes,
                            .out_plane_stride = planes_.stride[kOut] * size};
    for (int k = 1; k <= inputs_; ++k)
      tile.inputs[k - 1] = input(k, window(k, offset, columns, rows));
    if (kernel_(tile)) return true;
    if (staged_[kOut] && !dry) scatter(out, tile.out, plan_.dtype);
    return false;
  }

  bool is_in_place() const {
    const auto is_out = [&](const Operand& input) {
      return address(input) == address(plan_.operands[kOut]);
    };
    return std::any_of(plan_.operands + 1, plan_.operands + 1 + inputs_, is_out);
  }

  const ElementwisePlan& plan_;
  const ElementwiseKernel kernel_;
  const int inputs_;
  const Dim<kOperands> columns_, rows_, planes_;
  const int64_t elements_;
  bool flattens_;
  bool transposes_ = false, stages_ = false;
  bool staged_[kOperands];
  ElementwiseTile::Kind kind_[kOperands];
  Immediate wide_[kOperands];
};

Fault run_arranged(const ElementwisePlan& plan) {
  const ElementwiseJob job(plan);
  // One divisor for all is checked by each tile before it writes.
  const bool looks_first =
      divides_integers(plan.op) && plan.preserves_output && plan.varies(ElementwisePlan::kRight);
  return (looks_first && job.run(true)) || job.run(false) ? Fault::ZeroDivisor : Fault::None;
}

}  // namespace

Fault HostEngine::run(const ElementwisePlan& plan) {
  if (const int rows = plan.dims.rank() > 2 ? best_rows(plan) : 1; rows != 1) {
    ElementwisePlan arranged = plan;
    arranged.dims = {};
    for (int d = 0; d < plan.dims.rank(); ++d)
      arranged.dims.push(plan.dims[d == 1 ? rows : d == rows ? 1 : d]);
    return run_arranged(arranged);
  }
  return run_arranged(plan);
}

}  // namespace mpsx::host
