// Builds a plan that reaches a given kernel, and runs it on the GPU and on the host engine.
#include <cmath>
#include <complex>

#include "csrc/delegate/base.h"
#include "csrc/gpu/engine.h"
#include "csrc/gpu/metal/driver.h"
#include "csrc/gpu/metal/engine.h"
#include "csrc/gpu/metal/on_host.h"
#include "csrc/gpu/source.h"

namespace mpsx::gpu::metal {
namespace {

using enum Strategy;

// A step this long takes the 64-bit path.
constexpr int64_t kFar = kLowNarrowLimit + 64;

GpuEngine& gpu() {
  static GpuEngine& engine = *new GpuEngine(make_driver(Thresholds::Low), 1);
  return engine;
}

// A dtype that is not this one, to reach the kernels for mixed dtypes.
DType another(DType dtype) { return dtype == DType::Char ? DType::Short : DType::Char; }

class Trial {
 public:
  explicit Trial(KernelId id) : id_(id) {}

  void run() {
    if (id_.strategy <= MapMixed) return map();
    if (id_.strategy >= Rows && id_.strategy <= JoinSplitsWide) return reduce();
    const bool is_for_data = id_.strategy >= SegmentRows && id_.strategy <= JoinPieces;
    if (is_for_data || id_.strategy >= SumLengths) segments();
  }

 private:
  void map() {
    ElementwisePlan plan;
    plan.op = ElementwiseOp(id_.op);
    plan.dtype = id_.dtype;
    const int64_t size = id_.strategy == MapElements ? 1023 : 1024;
    const int64_t step = id_.strategy == MapVectorsWide ? kFar : 2048;
    const DType left = id_.strategy == MapMixed ? another(id_.dtype) : id_.dtype;
    plan.operands[0] = allocate(id_.dtype, 2 * size);
    for (int k = 1; k <= inputs_of(plan.op); ++k) {
      plan.operands[k] = k == 1 ? numbers(left, step + size) : numbers(id_.dtype, 2 * size);
    }
    // A constant divisor has a path of its own.
    int64_t divisor = -7;
    const bool is_constant = id_.strategy == MapElements && divides_integers(plan.op);
    if (is_constant) plan.operands[2] = {&divisor, 0, sizeof(divisor), DType::Long, true};
    plan.dims.push({size, {1, 1, !is_constant, 1}});
    plan.dims.push({2, {size, step, size * !is_constant, size}});
    compare(plan, plan.operands[0]);
  }

  void reduce() {
    const Strategy strategy = id_.strategy;
    const bool is_columns =
        (strategy >= Columns && strategy <= NarrowColumns) || strategy == ColumnsMixed;
    const bool is_wide =
        strategy == RowsWide || strategy == ColumnsWide || strategy == JoinSplitsWide;
    // Long enough for two groups to share a row.
    const int64_t split = 8192 * vector_width(id_.dtype);
    const int64_t length = strategy >= JoinSplits                    ? split
                           : strategy == ShortRows                   ? 3
                           : is_columns && strategy != NarrowColumns ? 64
                                                                     : 1001;
    const int64_t rows = is_wide || length == split ? 2 : 40, step = is_wide ? kFar : length;
    const bool is_mixed = strategy == RowsMixed || strategy == ColumnsMixed;
    ReducePlan plan;
    plan.op = ReduceOp(id_.op);
    plan.dtype = id_.dtype;
    plan.input = numbers(is_mixed ? another(id_.dtype) : id_.dtype, (rows - 1) * step + length);
    plan.output = allocate(usual_result(plan.op, id_.dtype), is_columns ? length : rows);
    Dim<2> kept = {rows, {step, 1}}, reduced = {length, {1, 1}};
    if (is_columns) std::swap(kept, reduced);
    reduced.stride[1] = gives_index(plan.op);
    plan.kept.push(kept);
    plan.reduced.push(reduced);
    compare(plan, plan.output);
  }

  // Many short segments, and one that is cut into pieces.
  void segments() {
    const DType dtype = id_.strategy > JoinPieces ? DType::Float : id_.dtype;
    const int64_t width = id_.strategy == SegmentRows       ? 1
                          : id_.strategy == SegmentElements ? 3
                                                            : 16;
    SegmentPlan plan;
    plan.op = SegmentOp(id_.op);
    plan.backward = id_.backward;
    plan.has_initial = true;
    plan.initial = 1;
    plan.bounds_are_offsets = id_.strategy == CopyOffsets;
    plan.segments = 300;
    std::vector<int64_t> bounds(plan.bounds_are_offsets);
    for (int64_t i = 0; i < plan.segments; ++i) {
      const int64_t length = i == 100 ? (width == 1 ? 10000 : 1000) : i % 5;
      plan.rows += length;
      bounds.push_back(plan.bounds_are_offsets ? plan.rows : length);
    }
    plan.row_stride = width;
    plan.inner.push({width, {1, 1}});
    plan.bounds = filled(DType::Long, bounds);
    plan.data = numbers(dtype, plan.rows * width);
    plan.reduced = numbers(dtype, plan.segments * width);
    if (plan.backward) plan.data_grad = allocate(dtype, plan.rows * width);
    compare(plan, plan.backward ? plan.data_grad : plan.reduced);
  }

  Operand allocate(DType dtype, int64_t count) {
    memory_.push_back(base().allocator.allocate(count * size_of(dtype)));
    wait_for_gpu();
    return {memory_.back().get(), 0, count * size_of(dtype), dtype};
  }

  Operand filled(DType dtype, const std::vector<int64_t>& values) {
    const Operand operand = allocate(dtype, values.size());
    host::cast(contents(operand.buffer), dtype, values.data(), DType::Long, values.size());
    return operand;
  }

  // Small integers but 0, so that sums are exact and extremes tie. An int64 uses both of its
  // halves, and the reals have a NaN.
  Operand numbers(DType dtype, int64_t count) {
    std::vector<int64_t> values(count);
    for (int64_t& value : values) {
      random_ = random_ * 1664525 + 1013904223;
      value = int64_t(random_ >> 29) - 4;
      value = (value + (value >= 0)) * (dtype == DType::Long ? 0x123456789ab : 1);
    }
    const Operand operand = filled(dtype, values);
    if (const double nan = NAN; contains(kReals, dtype)) {
      host::cast(contents(operand.buffer) + size_of(dtype), dtype, &nan, DType::Double, 1);
    }
    return operand;
  }

  template <typename Plan>
  void compare(const Plan& plan, const Operand& output) {
    char* bytes = contents(output.buffer);
    std::memset(bytes, 0x55, output.extent);
    (void)static_cast<Engine&>(gpu()).run(plan);
    wait_for_gpu();
    const std::string got(bytes, output.extent);
    std::memset(bytes, 0x55, output.extent);
    (void)run_on_host(plan);

    // A few roundings, for a quotient or a product.
    const DType dtype = output.dtype;
    const double tolerance = contains(kExact, dtype)    ? 0
                             : dtype == DType::BFloat16 ? 0x1p-7
                             : widened(dtype) != dtype  ? 0x1p-10
                                                        : 0x1p-20;
    for (int64_t at = 0; at < output.extent; at += size_of(dtype)) {
      if (std::memcmp(got.data() + at, bytes + at, size_of(dtype)) == 0) continue;
      std::complex<double> ours, right;
      host::cast(&ours, DType::ComplexDouble, got.data() + at, dtype, 1);
      host::cast(&right, DType::ComplexDouble, bytes + at, dtype, 1);
      const bool is_close =
          std::abs(ours - right) <= tolerance * std::abs(right) && std::isfinite(std::abs(right));
      TORCH_CHECK(tolerance > 0 && (is_close || (ours != ours && right != right)), "The kernel ",
                  id_.name(), " gave ", ours.real(), " for element ", at / size_of(dtype),
                  ", and the host engine ", right.real(), ".");
    }
  }

  const KernelId id_;
  std::vector<c10::DataPtr> memory_;
  uint32_t random_ = 1;
};

}  // namespace

bool check_kernel(KernelId id) {
  const auto launches = [&] { return gpu().launch_counts()[id.name()]; };
  const int64_t before = launches();
  Trial(id).run();
  if (launches() > before) return true;
  make_driver(Thresholds::Low)->load(0, source_for(Target::Metal, {&id, 1}), id.name());
  return false;
}

}  // namespace mpsx::gpu::metal
