// float32 matrix products. Each thread takes whole tiles of the result, and packs for itself.
// Every sum runs over the same blocks in the same order, whatever the number of threads.
#include <algorithm>
#include <atomic>
#include <memory>

#include "csrc/host/engine.h"
#include "csrc/host/threads.h"

namespace mpsx::host {
namespace {

// The thresholds were set with the `matmul` family of `bench`.

// A sliver of this depth stays in the L1 cache, and a block of panels in the L2.
constexpr int64_t kBlockDepth = 256;
constexpr int64_t kBlockColumns = 6 * kPanelColumns;
// A transposed left operand is packed this many rows at a time.
constexpr int64_t kPackedRows = 8 * kSliverRows;
// Multiplications that take about as long as one element of an elementwise loop.
constexpr int64_t kMultipliesPerElement = 16;
// Tiles, so that a slow thread holds up little; and their height, to repay packing.
constexpr int64_t kTilesPerThread = 4;
constexpr int64_t kMinTileRows = 64 * kSliverRows;

struct Packed {
  alignas(kMaxVectorBytes) float panels[kBlockColumns / kPanelColumns]
                                       [kBlockDepth * kPanelColumns] = {};
  alignas(kMaxVectorBytes) float left[kBlockDepth * kPackedRows];
};

Window block_of(const MatmulPlan::Matrix& matrix, int64_t batch, int64_t row, int64_t rows,
                int64_t column, int64_t columns) {
  return {address(matrix.operand, batch * matrix.batch_stride + row * matrix.row_stride +
                                      column * matrix.column_stride),
          DType::Float,
          rows,
          matrix.row_stride,
          columns,
          matrix.column_stride,
          limit_of(matrix.operand)};
}

void multiply_tile(const MatmulPlan& plan, int64_t batch, int64_t top, int64_t bottom,
                   int64_t column, int64_t columns) {
  thread_local const auto packed = std::make_unique<Packed>();
  const int64_t panels = ceil_div(columns, kPanelColumns);
  const auto width_of = [&](int64_t panel) {
    return std::min(kPanelColumns, columns - panel * kPanelColumns);
  };
  float* const out =
      reinterpret_cast<float*>(address(plan.out, batch * plan.rows * plan.columns + column));
  const float* const bias =
      plan.bias.buffer ? reinterpret_cast<float*>(address(plan.bias, column)) : nullptr;
  const int64_t step = ceil_div(plan.depth, ceil_div(plan.depth, kBlockDepth));

  for (int64_t k = 0; k < plan.depth; k += step) {
    const int64_t depth = std::min(step, plan.depth - k);
    for (int64_t p = 0; p < panels; ++p) {
      copy_to_rows(packed->panels[p], kPanelColumns,
                   block_of(plan.right, batch, k, depth, column + p * kPanelColumns, width_of(p)));
    }
    for (int64_t first = top; first < bottom; first += kPackedRows) {
      Window left =
          block_of(plan.left, batch, first, std::min(kPackedRows, bottom - first), k, depth);
      if (left.column_stride != 1) {
        copy_to_rows(packed->left, kPackedRows,
                     {left.data, DType::Float, depth, left.column_stride, left.rows,
                      left.row_stride, left.limit});
        left = {
            reinterpret_cast<char*>(packed->left), DType::Float, left.rows, 1, depth, kPackedRows};
      }
      for (int64_t r = 0; r < left.rows; r += kSliverRows) {
        for (int64_t p = 0; p < panels; ++p) {
          float* const target = out + (first + r) * plan.columns + p * kPanelColumns;
          const Sliver sliver = {.left = reinterpret_cast<float*>(left.data) + r * left.row_stride,
                                 .left_stride = left.row_stride,
                                 .left_step = left.column_stride,
                                 .panel = packed->panels[p],
                                 .depth = depth,
                                 .columns = width_of(p),
                                 .out = target,
                                 .out_stride = plan.columns,
                                 .addend = k > 0  ? target
                                           : bias ? bias + p * kPanelColumns
                                                  : nullptr,
                                 .addend_stride = k > 0 ? plan.columns : 0};
          kernels().matmul[std::min(kSliverRows, left.rows - r) - 1]
                          [(sliver.columns - 1) * 4 / kPanelColumns](sliver);
        }
      }
    }
  }
}

}  // namespace

void HostEngine::run(const MatmulPlan& plan) {
  const int64_t threads =
      threads_for(plan.batches * plan.rows * plan.columns / kMultipliesPerElement * plan.depth);
  const int64_t panels = ceil_div(plan.columns, kPanelColumns);
  const int64_t width = ceil_div(panels, ceil_div(plan.columns, kBlockColumns)) * kPanelColumns;
  const int64_t across = ceil_div(plan.columns, width), strips = plan.batches * across;
  int64_t down =
      std::clamp<int64_t>(plan.rows / kMinTileRows, 1, ceil_div(kTilesPerThread * threads, strips));
  while (strips * down < kTilesPerThread * threads && strips * down % threads != 0) ++down;
  const int64_t height = ceil_div(ceil_div(plan.rows, down), kSliverRows) * kSliverRows;
  down = ceil_div(plan.rows, height);

  std::atomic<int64_t> next = 0;
  parallel_for(threads, threads, [&](int64_t, int64_t) {
    for (int64_t tile; (tile = next.fetch_add(1, std::memory_order_relaxed)) < strips * down;) {
      const int64_t top = tile % down * height, column = tile / down % across * width;
      multiply_tile(plan, tile / down / across, top, std::min(top + height, plan.rows), column,
                    std::min(width, plan.columns - column));
    }
  });
}

}  // namespace mpsx::host
