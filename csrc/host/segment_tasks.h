// Checks a segment plan's bounds, and shares out its segments by how many elements they hold.
#pragma once

#include <vector>

#include "csrc/plan/engine.h"

namespace mpsx::host {

// Segments are numbered through all batches.
struct SegmentTask {
  int64_t first, count;
  int64_t row;  // Where the first one starts.
};

// Part of a segment that is too long for one thread.
struct SegmentSlice {
  int64_t segment;
  int64_t row, rows;
  int64_t segment_rows;
  int64_t first_slice, slices;  // All the slices of this segment.
};

// Rows of one batch that belong to no segment.
struct RowGap {
  int64_t batch, row, rows;
};

struct SegmentTasks {
  std::vector<SegmentTask> tasks;
  std::vector<SegmentSlice> slices;
  std::vector<RowGap> gaps;  // Backward only.
};

// A task holds about `task_rows` rows; a segment longer than `slice_rows` is sliced.
Fault share_out(const SegmentPlan& plan, int64_t task_rows, int64_t slice_rows, SegmentTasks& out);

}  // namespace mpsx::host
