// Segment reductions and their gradients. Both reduce each segment to a state; the forward pass
// then stores its result, and the backward pass spreads a gradient over its rows.
#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>

#include "csrc/host/engine.h"
#include "csrc/host/run_reducer.h"
#include "csrc/host/segment_tasks.h"
#include "csrc/host/threads.h"

namespace mpsx::host {
namespace {

// No task holds more than this share of one thread's work, however skewed the lengths are.
constexpr int64_t kTasksPerThread = 8;

// Some neighbouring inner elements of every row.
struct Tile {
  const char* data;
  int64_t reduced;  // Offset in the reduced tensor.
  int64_t width;
};

class SegmentJob {
 public:
  explicit SegmentJob(const SegmentPlan& plan)
      : plan_(plan),
        kernels_(kernels().segment[int(plan.op)][int(plan.data.dtype)]),
        size_(size_of(plan.data.dtype)),
        inner_(plan.inner.numel()),
        is_columns_(plan.backward || is_inner(plan.inner[0].stride[0], plan.row_stride)),
        reads_data_(!plan.backward || gradient_reads_data(plan.op)),
        columns_(is_columns_ ? plan.inner[0] : Dim<2>{}),
        shape_(reducer_of(plan.op, plan.backward), plan.data.dtype, plan.data, plan.row_stride,
               std::max<int64_t>(columns_.size, 1), columns_.stride[0]),
        tiles_(columns_, shape_.width, {}, 1, plan.inner, is_columns_) {}

  Fault run() {
    const int64_t batches = plan_.batch.numel(), tiles = tiles_.count();
    const int64_t threads = threads_for(batches * (plan_.rows + plan_.segments) * inner_);
    const int64_t task_rows = ceil_div(kBatchElements, shape_.width);
    const int64_t wanted_tasks = ceil_div(kTasksPerThread * threads, std::max<int64_t>(tiles, 1));
    const int64_t share = std::max(task_rows, batches * plan_.rows / wanted_tasks);
    const int64_t slice_rows = ceil_div(share, shape_.piece) * shape_.piece;
    const Fault fault = share_out(plan_, std::max(task_rows, share / 4), slice_rows, work_);
    if (fault != Fault::None || inner_ == 0) return fault;

    const int64_t slices = work_.slices.size(), tasks = work_.tasks.size();
    partials_ = std::make_unique_for_overwrite<char[]>(slices * tiles * partial_bytes());
    for_each_tile(slices + tasks, threads,
                  [&](RunReducer& reducer, int64_t i, int64_t t, Tile tile) {
                    if (i < slices)
                      return reduce_slice(reducer, work_.slices[i], tile, partial(i, t));
                    plan_.bounds.dtype == DType::Int
                        ? run_task<int32_t>(reducer, work_.tasks[i - slices], tile)
                        : run_task<int64_t>(reducer, work_.tasks[i - slices], tile);
                  });
    for_each_tile(slices, plan_.backward ? threads : 1,
                  [&](RunReducer& reducer, int64_t i, int64_t t, Tile tile) {
                    finish_slice(reducer, i, t, tile);
                  });
    for (const RowGap& gap : work_.gaps) {
      std::memset(address(plan_.data_grad, (gap.batch * plan_.rows + gap.row) * inner_), 0,
                  gap.rows * inner_ * size_);
    }
    return Fault::None;
  }

 private:
  // Threads take the next piece of work as they come free.
  template <typename F>
  void for_each_tile(int64_t count, int64_t threads, F f) const {
    const int64_t tiles = tiles_.count();
    std::atomic<int64_t> next = 0;
    parallel_for(std::min(threads, count * tiles), threads, [&](int64_t, int64_t) {
      RunReducer reducer(shape_);
      for (int64_t i; (i = next.fetch_add(1, std::memory_order_relaxed)) < count * tiles;) {
        tiles_.for_each(i % tiles, i % tiles + 1, [&](const int64_t* at, int64_t width, int64_t) {
          f(reducer, i / tiles, i % tiles, Tile{address(plan_.data, at[0]), at[1], width});
        });
      }
    });
  }

  template <typename Bound>
  void run_task(RunReducer& reducer, SegmentTask task, Tile tile) const {
    plan_.bounds_are_offsets ? run_task<Bound, true>(reducer, task, tile)
                             : run_task<Bound, false>(reducer, task, tile);
  }

  template <typename Bound, bool Offsets>
  void run_task(RunReducer& reducer, SegmentTask task, Tile tile) const {
    const int64_t segments = plan_.segments, piece = shape_.piece;
    const int64_t row_bytes = plan_.row_stride * size_,
                  batch_rows = 2 * kBatchElements / tile.width;
    Cursor<1> batch(plan_.batch, task.first / segments);
    const Bound* bound = reinterpret_cast<const Bound*>(address(plan_.bounds)) + task.first +
                         (Offsets ? task.first / segments : 0);
    int64_t left_in_batch = segments - task.first % segments;
    int64_t at = batch.offset[0] * size_ + task.row * row_bytes;
    for (int64_t first = task.first, end = task.first + task.count; first < end;) {
      const int64_t most = std::min(shape_.max_runs, end - first);
      int64_t count = 0, room = batch_rows;
      while (count < most && room >= 0) {
        if (left_in_batch == 0) {
          batch.next();
          left_in_batch = segments;
          bound += Offsets;
          at = batch.offset[0] * size_ + (Offsets ? *bound * row_bytes : 0);
        }
        const int64_t before = count, stop = std::min(most, count + left_in_batch);
        for (; count < stop && room >= 0; ++count, ++bound) {
          const int64_t length = Offsets ? bound[1] - bound[0] : bound[0];
          // A long segment goes alone.
          if (length > piece) [[unlikely]] {
            room = -1;
            if (count > 0) break;
          }
          reducer.start[count] = at;
          reducer.length[count] = length;
          at += length * row_bytes;
          room -= length;
        }
        left_in_batch -= count - before;
      }
      if (reads_data_) summarise(reducer, count, tile);
      finish(reducer, first, count, reducer.length, tile);
      first += count;
    }
  }

  void summarise(RunReducer& reducer, int64_t count, Tile tile) const {
    const int64_t start = reducer.start[0], length = reducer.length[0];
    if (length <= shape_.piece) return reducer.reduce(tile.data, count, tile.width);
    shape_.kernels.clear(reducer.totals(), tile.width);
    reducer.absorb_run(tile.data + start, length, tile.width, reducer.totals(), {});
    shape_.kernels.narrow_totals(reducer.totals(), tile.width, reducer.states());
    reducer.start[0] = start;
    reducer.length[0] = length;
  }

  // Turns the states of `count` segments into results, or into the gradients of the reducer's runs.
  void finish(RunReducer& reducer, int64_t first, int64_t count, const int64_t* lengths,
              Tile tile) const {
    const Window reduced = {address(plan_.reduced, first * inner_ + tile.reduced),
                            plan_.reduced.dtype,
                            count,
                            inner_,
                            tile.width,
                            columns_.stride[1]};
    const int64_t outputs = count * tile.width;
    const bool is_mean = plan_.op == SegmentOp::Mean;
    States& states = reducer.states();
    if (!plan_.backward) {
      if (plan_.has_initial) kernels_.take_initial(states, outputs, plan_.initial);
      // The mean of nothing is `initial`, or else 0 / 0.
      if (is_mean) kernels_.divide(states.field[0], lengths, count, tile.width, plan_.has_initial);
      return reducer.store_states(reduced);
    }
    char* grads = workspace().staged[1].bytes;
    gather(grads, widened(plan_.data.dtype), reduced);
    if (is_mean) kernels_.divide(grads, lengths, count, tile.width, 1);
    kernels_.prepare(states, grads, outputs, plan_.initial);
    kernels_.spread(reducer.runs(tile.data, count, tile.width), states,
                    address(plan_.data_grad) + (tile.data - address(plan_.data)));
  }

  int64_t partial_bytes() const { return shape_.width * shape_.kernels.total_bytes; }

  char* partial(int64_t slice, int64_t tile) const {
    return &partials_[(slice * tiles_.count() + tile) * partial_bytes()];
  }

  int64_t start_of(const SegmentSlice& slice) const {
    const Cursor<1> batch(plan_.batch, slice.segment / plan_.segments);
    return (batch.offset[0] + slice.row * plan_.row_stride) * size_;
  }

  void reduce_slice(RunReducer& reducer, const SegmentSlice& slice, Tile tile, void* totals) const {
    shape_.kernels.clear(totals, tile.width);
    if (!reads_data_) return;
    reducer.absorb_run(tile.data + start_of(slice), slice.rows, tile.width, totals, {});
  }

  void finish_slice(RunReducer& reducer, int64_t index, int64_t tile_index, Tile tile) const {
    const SegmentSlice& slice = work_.slices[index];
    if (!plan_.backward && index != slice.first_slice) return;
    shape_.kernels.clear(reducer.totals(), tile.width);
    for (int64_t i = 0; i < slice.slices; ++i) {
      shape_.kernels.merge(reducer.totals(), partial(slice.first_slice + i, tile_index),
                           tile.width);
    }
    shape_.kernels.narrow_totals(reducer.totals(), tile.width, reducer.states());
    reducer.start[0] = start_of(slice);
    reducer.length[0] = slice.rows;
    finish(reducer, slice.segment, 1, &slice.segment_rows, tile);
  }

  const SegmentPlan& plan_;
  const SegmentKernels& kernels_;
  const int64_t size_, inner_;
  const bool is_columns_, reads_data_;
  const Dim<2> columns_;
  const RunShape shape_;
  const Tiling<2> tiles_;
  SegmentTasks work_;
  std::unique_ptr<char[]> partials_;
};

}  // namespace

Fault HostEngine::run(const SegmentPlan& plan) { return SegmentJob(plan).run(); }

}  // namespace mpsx::host
