// Chooses a reduction's kernel, and how many threads share each output.
//
// The choice depends only on the plan and the device, so every run rounds alike. No GPU has timed
// these thresholds; they follow from the sizes of cache lines and simdgroups.
#include "csrc/gpu/engine.h"
#include "csrc/gpu/shapes.h"

namespace mpsx::gpu {
namespace {

// So many times the threads that fill the device, so that the last wave is a small part.
constexpr int64_t kWaves = 2;
// A second launch is repaid only if every thread of the first still has this many loads.
constexpr int64_t kMinLoadsIfSplit = 16;
// A row of fewer vectors than this is mostly loose elements.
constexpr int64_t kMinRowVectors = 4;

class ReduceLaunch {
 public:
  ReduceLaunch(Device& device, const ReducePlan& plan)
      : device_(device),
        plan_(plan),
        input_(device.bind(plan.input)),
        output_(device.bind(plan.output)),
        run_(plan.reduced[0]),
        runs_(run_.size ? plan.reduced.numel() / run_.size : 0),
        is_columns_(plan.is_columns()),
        is_wide_(reach(plan.kept) + reach(plan.reduced) > device.facts.narrow_limit) {
    const int64_t width = vector_width(plan.dtype);
    const DType usual = usual_result(plan.op, plan.dtype);
    const bool is_typed = plan.input.dtype == plan.dtype &&
                          (plan.output.dtype == usual || plan.output.dtype == widened(usual));
    if (is_typed && is_columns_ && has_column_vectors(width)) {
      strategy_ = is_wide_ ? Strategy::ColumnsWide : Strategy::Columns;
      across_ = width;
    } else if (is_typed && !is_columns_ && run_.stride[0] == 1 &&
               run_.size >= kMinRowVectors * width) {
      strategy_ = is_wide_ ? Strategy::RowsWide : Strategy::Rows;
      along_ = width;
    } else if (is_typed && !is_wide_) {
      strategy_ = is_columns_ ? Strategy::NarrowColumns : Strategy::ShortRows;
    } else {
      is_wide_ = true;
      const bool has_doubles = (just(plan.input.dtype) | just(plan.dtype)) & kDoubles;
      strategy_ =
          Strategy(int(is_columns_ ? Strategy::ColumnsMixed : Strategy::RowsMixed) + has_doubles);
    }
    share_out();
  }

  void run() const {
    const int64_t outputs = plan_.kept.numel();
    Scratch partials;
    if (split_bits_ > 0)
      partials = device_.scratch((outputs << split_bits_) * max_total_bytes(plan_.dtype));
    const Buffers buffers = {input_.buffer, output_.buffer, partials.buffer};
    is_wide_ ? launch<unsigned long>(buffers) : launch<uint32_t>(buffers);
    if (split_bits_ == 0) return;

    auto params = common_params<unsigned long>(1);
    params.team_bits = std::clamp(split_bits_ - floor_log2(kUnroll), 0, kGroupBits);
    device_.launch(id(is_wide_ ? Strategy::JoinSplitsWide : Strategy::JoinSplits),
                   outputs << params.team_bits, buffers, params);
  }

 private:
  KernelId id(Strategy strategy) const { return {strategy, uint8_t(plan_.op), plan_.dtype}; }

  bool has_column_vectors(int64_t width) const {
    return plan_.kept[0].stride[0] == 1 && plan_.kept[0].size % width == 0 &&
           input_.offset % width == 0 && steps_by_vectors(plan_.kept, 0, width, 1) &&
           steps_by_vectors(plan_.reduced, 0, width);
  }

  void share_out() {
    const int64_t outputs = plan_.kept.numel() / across_;
    const int64_t run_loads = run_.size / along_, loads = run_loads * runs_;
    // Neighbouring threads must read neighbouring memory: in rows, a team's threads do, and in
    // columns, as many teams' as there are neighbouring outputs.
    const int neighbour_bits = std::min(kLaneBits, ceil_log2(plan_.kept[0].size / across_));
    const int most = is_columns_ ? kGroupBits - neighbour_bits : kGroupBits;
    const int coalescing = !is_columns_ ? kLaneBits : neighbour_bits < kLaneBits ? most : 0;
    const int filling = ceil_log2(ceil_div(kWaves * device_.facts.threads, outputs));
    team_bits_ = std::min({std::max(coalescing, filling), most, floor_log2(loads / kUnroll)});
    split_bits_ = std::max(std::min(filling, floor_log2(loads / kMinLoadsIfSplit)) - team_bits_, 0);
    const int all = team_bits_ + split_bits_;
    run_bits_ = std::min(
        all, std::max(all - floor_log2(runs_), std::min(kLaneBits, floor_log2(run_loads))));
  }

  template <typename Index>
  ReduceParams<Index> common_params(int64_t across) const {
    ReduceParams<Index> params = {.input_offset = input_.offset,
                                  .output_offset = output_.offset,
                                  .input_dtype = int(plan_.input.dtype),
                                  .output_dtype = int(plan_.output.dtype),
                                  .outputs = Index(plan_.kept.numel() / across),
                                  .runs = Index(runs_),
                                  .run_length = Index(run_.size),
                                  .run_stride = Index(run_.stride[0]),
                                  .run_index_stride = Index(run_.stride[1]),
                                  .output_stride = Index(plan_.kept[0].stride[1]),
                                  .team_bits = unsigned(team_bits_),
                                  .split_bits = unsigned(split_bits_),
                                  .run_bits = unsigned(run_bits_)};
    fill(params.kept, plan_.kept, across);
    fill(params.outer, plan_.reduced, 1, 1);
    return params;
  }

  template <typename Index>
  void launch(const Buffers& buffers) const {
    const auto params = common_params<Index>(across_);
    const int64_t groups = ceil_div(params.outputs, kGroupThreads >> team_bits_) << split_bits_;
    device_.launch(id(strategy_), groups * kGroupThreads, buffers, params);
  }

  Device& device_;
  const ReducePlan& plan_;
  const Bound input_, output_;
  const Dim<2> run_;
  const int64_t runs_;
  const bool is_columns_;
  bool is_wide_;
  Strategy strategy_;
  int64_t along_ = 1, across_ = 1;
  int team_bits_, split_bits_, run_bits_;
};

}  // namespace

void reduce(Device& device, const ReducePlan& plan) { ReduceLaunch(device, plan).run(); }

void GpuEngine::run(const ReducePlan& plan) { reduce(device(plan.output.device), plan); }

}  // namespace mpsx::gpu
