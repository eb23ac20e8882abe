// Launches the kernels of a segment plan; metal/kernels/segment.h tells how they share the work.
// The lengths are on the device, so teams are sized for the mean length.
#include "csrc/gpu/engine.h"
#include "csrc/gpu/shapes.h"

namespace mpsx::gpu {
namespace {

// A team scans at least this many lengths, and reads the sums of at most this many other teams.
constexpr int64_t kMinPart = 256;
constexpr int64_t kMaxParts = 2048;
// A lane of a short span's team makes at most about this many loads.
constexpr int kLaneLoadBits = 5;
// Shorter pieces would have totals that take a real share of the data's memory.
constexpr int kMinPieceBits = 8;

// How one launch's teams read the data.
struct Teams {
  Strategy strategy = Strategy::SegmentElements;
  int64_t along = 1, across = 1;
  int column_bits = 0, row_bits = 0;
};

class SegmentLaunch {
 public:
  SegmentLaunch(Device& device, const SegmentPlan& plan)
      : device_(device),
        plan_(plan),
        batches_(plan.batch.numel()),
        width_(plan.inner.numel()),
        data_(device.bind(plan.data)),
        reduced_(device.bind(plan.reduced)),
        grad_(plan.backward ? device.bind(plan.data_grad) : Bound{{}, data_.offset}),
        starts_(device.scratch(batches_ * (plan.segments + 3) * 8)) {}

  void run() {
    find_starts();
    if (width_ == 0) return;
    const Teams whole = teams_for(plan_.rows / std::max<int64_t>(plan_.segments, 1));
    piece_bits_ = std::max(kMinPieceBits, kLaneLoadBits + whole.row_bits + floor_log2(whole.along));
    launch(whole, kShortSpans, plan_.segments + 2 * plan_.backward);

    const int64_t pieces = ceil_div(plan_.rows, int64_t(1) << piece_bits_);
    if (pieces <= 1) return;
    const bool has_totals = !plan_.backward || gradient_reads_data(plan_.op);
    // No total is smaller than 4 bytes, so this many of any are past the 8-byte owners.
    totals_offset_ = 2 * batches_ * pieces;
    const int64_t totals = has_totals ? batches_ * pieces * width_ : 0;
    pieces_ = device_.scratch((totals_offset_ + totals) * max_total_bytes(plan_.data.dtype));
    SegmentParams params = common_params(pieces, width_);
    device_.launch({Strategy::FindOwners}, batches_ * pieces, buffers(), params);
    const Teams cut = teams_for(int64_t(1) << piece_bits_);
    if (has_totals) {
      launch(cut, kPieces, pieces);
      for (params.join_step = 1; params.join_step < pieces; params.join_step *= kJoinFanIn) {
        device_.launch(id(Strategy::JoinPieces), totals, buffers(), params);
      }
    }
    if (plan_.backward) launch(cut, kSpreadPieces, pieces);
  }

 private:
  KernelId id(Strategy strategy) const {
    return {strategy, uint8_t(kernel_op(plan_.op)), plan_.data.dtype, plan_.backward};
  }

  Buffers buffers() const {
    return {data_.buffer, starts_.buffer, reduced_.buffer, grad_.buffer, pieces_.buffer};
  }

  void find_starts() const {
    const Bound bounds = device_.bind(plan_.bounds);
    const int64_t segments = plan_.segments;
    const int64_t part_size = std::min(segments, std::max(kMinPart, ceil_div(segments, kMaxParts)));
    const int64_t parts = plan_.bounds_are_offsets ? segments + 1
                          : segments               ? ceil_div(segments, part_size)
                                                   : 1;
    const BoundsParams params = {.bounds_offset = bounds.offset,
                                 .batches = batches_,
                                 .segments = segments,
                                 .rows = plan_.rows,
                                 .part_size = part_size,
                                 .parts = extent<unsigned long>(parts),
                                 .team_bits = unsigned(std::min(kLaneBits, ceil_log2(segments))),
                                 .is_long = plan_.bounds.dtype == DType::Long,
                                 .are_offsets = plan_.bounds_are_offsets,
                                 .covers_rows = plan_.lengths_cover_rows};
    if (plan_.bounds_are_offsets) {
      return device_.launch({Strategy::CopyOffsets}, batches_ * parts,
                            {bounds.buffer, starts_.buffer}, params);
    }
    const Scratch sums = parts > 1 ? device_.scratch(batches_ * parts * 8) : Scratch{};
    const Buffers buffers = {bounds.buffer, starts_.buffer, sums.buffer};
    const int64_t threads = batches_ * parts << params.team_bits;
    if (parts > 1) device_.launch({Strategy::SumLengths}, threads, buffers, params);
    device_.launch({Strategy::ScanLengths}, threads, buffers, params);
  }

  Teams teams_for(int64_t length) const {
    const int64_t vector = vector_width(plan_.data.dtype);
    const Dim<2> columns = plan_.inner[0];
    const bool is_in_step = (data_.offset - grad_.offset) % vector == 0;
    Teams teams;
    if (plan_.row_stride == 1 && is_in_step && length >= kUnroll * vector) {
      teams = {Strategy::SegmentRows, vector, 1};
    } else if (columns.stride[0] == 1 && columns.stride[1] == 1 && columns.size % vector == 0 &&
               plan_.row_stride % vector == 0 && data_.offset % vector == 0 && is_in_step &&
               steps_by_vectors(plan_.inner, 0, vector, 1) &&
               steps_by_vectors(plan_.batch, 0, vector)) {
      teams = {Strategy::SegmentColumns, 1, vector};
    }
    const int column_bits = plan_.row_stride == 1 ? 0 : ceil_log2(width_ / teams.across);
    teams.row_bits =
        std::clamp(kLaneBits - column_bits, 0, floor_log2(length / (teams.along * kUnroll)));
    // A team of one lane needs no padding of its columns to a power of two.
    if (teams.row_bits > 0) teams.column_bits = column_bits;
    return teams;
  }

  SegmentParams common_params(int64_t units, int64_t tiles) const {
    return {.data_offset = data_.offset,
            .reduced_offset = reduced_.offset,
            .grad_offset = grad_.offset,
            .rows = plan_.rows,
            .row_stride = plan_.row_stride,
            .width = width_,
            .segments = plan_.segments,
            .batches = batches_,
            .totals_offset = totals_offset_,
            .units = extent<unsigned long>(units),
            .tiles = extent<unsigned long>(tiles),
            .piece_bits = unsigned(piece_bits_),
            .is_mean = plan_.op == SegmentOp::Mean,
            .has_initial = plan_.has_initial,
            .initial = number(&plan_.initial, DType::Double, widened(plan_.data.dtype))};
  }

  void launch(const Teams& teams, int phase, int64_t units) const {
    const int64_t tiles = ceil_div(width_ / teams.across, int64_t(1) << teams.column_bits);
    SegmentParams params = common_params(units, tiles);
    params.column_bits = teams.column_bits;
    params.row_bits = teams.row_bits;
    params.phase = phase;
    fill(params.batch, plan_.batch);
    fill(params.inner, plan_.inner, teams.across);
    const int64_t threads = batches_ * units * tiles << (teams.column_bits + teams.row_bits);
    device_.launch(id(teams.strategy), threads, buffers(), params);
  }

  Device& device_;
  const SegmentPlan& plan_;
  const int64_t batches_, width_;
  const Bound data_, reduced_, grad_;
  const Scratch starts_;
  Scratch pieces_;
  int piece_bits_ = 0;
  int64_t totals_offset_ = 0;
};

}  // namespace

Fault GpuEngine::run(const SegmentPlan& plan) {
  if (plan.batch.numel() == 0) return Fault::None;
  Device& on = device(plan.data.device);
  SegmentLaunch(on, plan).run();
  if (plan.may_report_late) return Fault::None;
  on.wait();
  return on.take_fault();
}

}  // namespace mpsx::gpu
