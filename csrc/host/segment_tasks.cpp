#include "csrc/host/segment_tasks.h"

#include <algorithm>

#include "csrc/host/staging.h"

namespace mpsx::host {
namespace {

// Bounds are checked in blocks, without a branch for each.
constexpr int64_t kBlock = 256;
// Even an empty segment costs about as much as this many rows.
constexpr int64_t kSegmentCost = 4;

template <typename Bound>
class Sharer {
 public:
  Sharer(const SegmentPlan& plan, int64_t task_rows, int64_t slice_rows, SegmentTasks& out)
      : plan_(plan), task_rows_(task_rows), slice_rows_(slice_rows), out_(out) {}

  Fault run() {
    const Bound* bounds = reinterpret_cast<const Bound*>(address(plan_.bounds));
    const int64_t batches = plan_.batch.numel();
    for (int64_t batch = 0; batch < batches; ++batch) {
      const Fault fault =
          add_batch(batch, bounds + batch * (plan_.segments + plan_.bounds_are_offsets));
      if (fault != Fault::None) return fault;
    }
    return Fault::None;
  }

 private:
  Fault add_batch(int64_t batch, const Bound* bounds) {
    int64_t row = plan_.bounds_are_offsets ? bounds[0] : 0;
    if (row < 0 || row > plan_.rows) return Fault::OffsetOutside;
    add_gap(batch, 0, row);
    for (int64_t first = 0; first < plan_.segments; first += kBlock) {
      const int64_t count = std::min(kBlock, plan_.segments - first);
      const int64_t rows = rows_in(bounds + first, count, plan_.rows - row);
      if (rows < 0) return diagnose(bounds + first, count);
      add_block(batch * plan_.segments + first, count, row, rows, bounds + first);
      row += rows;
    }
    add_gap(batch, row, plan_.rows - row);
    return plan_.lengths_cover_rows && row != plan_.rows ? Fault::LengthsTooShort : Fault::None;
  }

  // How many rows the segments hold, or -1 if they do not fit in `room`.
  int64_t rows_in(const Bound* bounds, int64_t count, int64_t room) const {
    // The top bit of `bad` is set by any number that is negative or, as unsigned, too large.
    uint64_t rows = 0, bad = 0;
    if (plan_.bounds_are_offsets) {
      for (int64_t i = 0; i < count; ++i) {
        bad |= uint64_t(bounds[i + 1]) | (uint64_t(bounds[i + 1]) - uint64_t(bounds[i]));
      }
      rows = uint64_t(bounds[count]) - uint64_t(bounds[0]);
    } else {
      for (int64_t i = 0; i < count; ++i) {
        rows += uint64_t(bounds[i]);
        bad |= uint64_t(bounds[i]) | rows;
      }
    }
    return int64_t(bad) < 0 || rows > uint64_t(room) ? -1 : int64_t(rows);
  }

  Fault diagnose(const Bound* bounds, int64_t count) const {
    if (!plan_.bounds_are_offsets) {
      const bool negative = std::any_of(bounds, bounds + count, [](Bound n) { return n < 0; });
      return negative ? Fault::NegativeLength : Fault::LengthsPastEnd;
    }
    const auto outside = [&](Bound offset) { return offset < 0 || offset > plan_.rows; };
    return std::any_of(bounds, bounds + count + 1, outside) ? Fault::OffsetOutside
                                                            : Fault::OffsetsDecrease;
  }

  void add_block(int64_t first, int64_t count, int64_t row, int64_t rows, const Bound* bounds) {
    if (rows + kSegmentCost * count <= task_rows_) return add_segments(first, count, row, rows);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t length = plan_.bounds_are_offsets ? bounds[i + 1] - bounds[i] : bounds[i];
      length > slice_rows_ ? add_slices(first + i, row, length)
                           : add_segments(first + i, 1, row, length);
      row += length;
    }
  }

  void add_segments(int64_t first, int64_t count, int64_t row, int64_t rows) {
    if (room_ <= 0) {
      out_.tasks.push_back({first, 0, row});
      room_ = task_rows_;
    }
    out_.tasks.back().count += count;
    room_ -= rows + kSegmentCost * count;
  }

  void add_slices(int64_t segment, int64_t row, int64_t length) {
    const int64_t first = out_.slices.size(), count = ceil_div(length, slice_rows_);
    for (int64_t done = 0; done < length; done += slice_rows_) {
      out_.slices.push_back(
          {segment, row + done, std::min(slice_rows_, length - done), length, first, count});
    }
    room_ = 0;
  }

  void add_gap(int64_t batch, int64_t row, int64_t rows) {
    if (plan_.backward && rows > 0) out_.gaps.push_back({batch, row, rows});
  }

  const SegmentPlan& plan_;
  const int64_t task_rows_, slice_rows_;
  SegmentTasks& out_;
  int64_t room_ = 0;  // In the last task.
};

}  // namespace

Fault share_out(const SegmentPlan& plan, int64_t task_rows, int64_t slice_rows, SegmentTasks& out) {
  if (plan.bounds.dtype == DType::Int)
    return Sharer<int32_t>(plan, task_rows, slice_rows, out).run();
  return Sharer<int64_t>(plan, task_rows, slice_rows, out).run();
}

}  // namespace mpsx::host
