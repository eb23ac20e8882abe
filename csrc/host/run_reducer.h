// Reduces runs of rows of one input, for the dense and the segment drivers alike.
#pragma once

#include "csrc/host/staging.h"

namespace mpsx::host {

// About how many elements one call of a kernel should take: enough to hide the call, and few
// enough to share among threads and to read again from the cache.
constexpr int64_t kBatchElements = 16384;

// How a job's input is read. A row has `columns` elements; strides are in elements.
class RunShape {
 public:
  RunShape(ReduceOp op, DType dtype, const Operand& input, int64_t row_stride, int64_t columns,
           int64_t column_stride);

  // Narrows the tiles until each thread can have as many.
  void share_columns(int64_t threads);

  const ReduceKernels& kernels;
  const DType dtype;
  const Operand& input;
  const int64_t row_stride, columns, column_stride;
  const bool is_staged;
  int64_t width;     // Columns in a tile.
  int64_t max_runs;  // Runs in a call.
  int64_t piece;     // Rows in a run.

 private:
  void set_width(int64_t most);
};

// One thread's part of a job.
class RunReducer {
 public:
  explicit RunReducer(const RunShape& shape) : shape_(shape), space_(workspace()) {}

  // The next call's runs: byte offsets from its base, and at most `piece` rows.
  int64_t start[kMaxRuns];
  int64_t length[kMaxRuns];

  States& states() { return space_.states; }
  void* totals() { return space_.totals; }

  void set_runs(int64_t count, int64_t stride, int64_t rows);
  Runs runs(const char* base, int64_t count, int64_t width) const;
  void reduce(const char* base, int64_t count, int64_t width);
  // Adds a run of any length to the totals. It overwrites `start` and `length`.
  void absorb_run(const char* base, int64_t rows, int64_t width, void* totals, IndexMap map);

  void store_states(const Window& out);
  void store_totals(const void* totals, const Window& out);

 private:
  void reduce_staged(const char* base, int64_t count, int64_t width);

  const RunShape& shape_;
  Workspace& space_;
};

}  // namespace mpsx::host
