// Cuts a reduction into tiles of outputs, and each tile's elements into steps.
//
// Pieces start at the same elements whatever the number of threads, so every run rounds alike.
#include <algorithm>
#include <memory>

#include "csrc/host/engine.h"
#include "csrc/host/run_reducer.h"
#include "csrc/host/threads.h"

namespace mpsx::host {
namespace {

// With fewer tiles than this for each thread, the threads split every tile's steps instead.
constexpr int64_t kTilesPerThread = 4;
constexpr int64_t kFewRows = 512;
// A call on fewer elements than this is mostly overhead, whatever the memory order.
constexpr int64_t kTinyCall = 256;

// Rows up to this long are transposed into columns as they are staged. A lane for each row beats a
// vector for each row.
constexpr int64_t kMaxTransposedRow = 16;

bool runs_as_columns(const ReducePlan& plan) {
  const Dim<2> run = plan.reduced[0], next = plan.kept[0];
  return plan.is_columns() ||
         (run.size <= kMaxTransposedRow && run.stride[0] == 1 && next.size >= kTinyCall &&
          next.stride[0] > 1 && size_of(plan.input.dtype) <= 8);
}

// What one call of the kernel takes: several outputs, or several runs of the same outputs.
struct Batching {
  int64_t outputs = 1;  // Along the next kept dimension.
  int64_t runs = 1;     // Along the next reduced dimension.
  int64_t rows = 1;     // Along the first reduced dimension.
};

Batching choose_batching(const RunShape& shape, Dim<2> run, Dim<2> next_kept, Dim<2> next_reduced) {
  const int64_t volume = std::clamp<int64_t>(run.size, 1, shape.piece) * shape.width;
  const int64_t most = std::clamp<int64_t>(kBatchElements / volume, 1, shape.max_runs);
  if (run.size > shape.piece) return {.rows = most * shape.piece};

  bool across_outputs =
      next_reduced.size == 1 ||
      (next_kept.size > 1 && is_inner(next_kept.stride[0], next_reduced.stride[0]));
  if (volume * (across_outputs ? next_kept : next_reduced).size < kTinyCall) {
    across_outputs = next_kept.size >= next_reduced.size;
  }
  if (across_outputs) return {.outputs = std::min(most, next_kept.size), .rows = shape.piece};
  return {.runs = std::min(most, next_reduced.size), .rows = shape.piece};
}

RunShape choose_shape(const ReducePlan& plan, Dim<2> columns, int64_t threads) {
  const Dim<2> run = plan.reduced[0];
  RunShape shape(plan.op, plan.dtype, plan.input, run.size > 1 ? run.stride[0] : 1, columns.size,
                 columns.stride[0]);
  // Over few rows, merging the threads' totals would cost as much as finding them.
  const int64_t others = plan.kept.numel() / columns.size;
  if (others < kTilesPerThread * threads && plan.reduced.numel() < kFewRows * threads) {
    shape.share_columns(threads);
  }
  return shape;
}

class ReduceJob {
 public:
  explicit ReduceJob(const ReducePlan& plan)
      : plan_(plan),
        threads_(threads_for(plan.kept.numel() * std::max<int64_t>(plan.reduced.numel(), 1))),
        columns_(runs_as_columns(plan) ? plan.kept[0] : Dim<2>{}),
        next_kept_(plan.kept[columns_.size > 1]),
        shape_(choose_shape(plan, columns_, threads_)),
        batching_(choose_batching(shape_, plan.reduced[0], next_kept_, plan.reduced[1])),
        tiles_(columns_, shape_.width, next_kept_, batching_.outputs, plan.kept,
               1 + (columns_.size > 1)),
        steps_(plan.reduced[0], batching_.rows, plan.reduced[1], batching_.runs, plan.reduced, 2) {}

  void run() const {
    const int64_t tiles = tiles_.count(), steps = steps_.count();
    const bool tiles_share_evenly =
        tiles >= kTilesPerThread * threads_ || (tiles % threads_ == 0 && batching_.outputs == 1);
    if (steps > 1 && threads_ > 1 && !tiles_share_evenly) {
      return run_split(std::min(steps, threads_));
    }
    const Dim<2> run = plan_.reduced[0];
    const bool is_one_piece = plan_.reduced.rank() <= 1 && run.size <= shape_.piece;
    parallel_for(tiles, threads_, [&](int64_t begin, int64_t end) {
      RunReducer reducer(shape_);
      if (is_one_piece) reducer.set_runs(batching_.outputs, next_kept_.stride[0], run.size);
      tiles_.for_each(begin, end, [&](const int64_t* offset, int64_t width, int64_t outputs) {
        if (is_one_piece) {
          reducer.reduce(address(plan_.input, offset[0]), outputs, width);
          reducer.store_states(output(offset, width, outputs));
        } else {
          total_up(reducer, offset, width, outputs, 0, steps, reducer.totals());
          reducer.store_totals(reducer.totals(), output(offset, width, outputs));
        }
      });
    });
  }

 private:
  Window output(const int64_t* offset, int64_t width, int64_t outputs) const {
    return {address(plan_.output, offset[1]),
            plan_.output.dtype,
            outputs,
            next_kept_.stride[1],
            width,
            columns_.stride[1]};
  }

  // Reduces some steps of one tile.
  void total_up(RunReducer& reducer, const int64_t* tile, int64_t width, int64_t outputs,
                int64_t begin, int64_t end, void* totals) const {
    const Dim<2> run = plan_.reduced[0], next = plan_.reduced[1];
    shape_.kernels.clear(totals, outputs * width);
    if (run.size <= shape_.piece) {
      reducer.set_runs(outputs * batching_.runs, (outputs > 1 ? next_kept_ : next).stride[0],
                       run.size);
    }
    steps_.for_each(begin, end, [&](const int64_t* offset, int64_t rows, int64_t runs) {
      const char* base = address(plan_.input, tile[0] + offset[0]);
      const IndexMap map = {offset[1], next.stride[1], run.stride[1]};
      if (run.size > shape_.piece) return reducer.absorb_run(base, rows, width, totals, map);
      reducer.reduce(base, outputs * runs, width);
      shape_.kernels.absorb(totals, reducer.states(), runs, outputs * width, map);
    });
  }

  void run_split(int64_t splits) const {
    const int64_t tiles = tiles_.count(), steps = steps_.count();
    const int64_t tile_bytes = shape_.width * batching_.outputs * shape_.kernels.total_bytes;
    // A gap keeps two threads' totals out of one cache line.
    const int64_t split_bytes = tiles * tile_bytes + kMaxVectorBytes;
    const auto partials = std::make_unique_for_overwrite<char[]>(splits * split_bytes);
    parallel_for(splits, threads_, [&](int64_t first, int64_t last) {
      RunReducer reducer(shape_);
      for (int64_t split = first; split < last; ++split) {
        char* totals = &partials[split * split_bytes];
        tiles_.for_each(0, tiles, [&](const int64_t* offset, int64_t width, int64_t outputs) {
          total_up(reducer, offset, width, outputs, steps * split / splits,
                   steps * (split + 1) / splits, totals);
          totals += tile_bytes;
        });
      }
    });
    RunReducer reducer(shape_);
    char* totals = partials.get();
    tiles_.for_each(0, tiles, [&](const int64_t* offset, int64_t width, int64_t outputs) {
      for (int64_t split = 1; split < splits; ++split) {
        shape_.kernels.merge(totals, totals + split * split_bytes, outputs * width);
      }
      reducer.store_totals(totals, output(offset, width, outputs));
      totals += tile_bytes;
    });
  }

  const ReducePlan& plan_;
  const int64_t threads_;
  const Dim<2> columns_, next_kept_;
  const RunShape shape_;
  const Batching batching_;
  const Tiling<2> tiles_, steps_;
};

}  // namespace

void HostEngine::run(const ReducePlan& plan) { ReduceJob(plan).run(); }

}  // namespace mpsx::host
