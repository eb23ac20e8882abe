// Chooses an elementwise plan's kernel.
#include "csrc/gpu/engine.h"
#include "csrc/gpu/shapes.h"

namespace mpsx::gpu {
namespace {

constexpr int kOut = ElementwisePlan::kOut, kRight = ElementwisePlan::kRight;
constexpr int kOperands = ElementwisePlan::kOperands, kGateSlot = kOperands;

// Vectors repay a second launch if their elements would fill the device this many times.
constexpr int64_t kWavesWorthALaunch = 16;

class ElementwiseLaunch {
 public:
  ElementwiseLaunch(Device& device, const ElementwisePlan& plan)
      : device_(device), plan_(plan), count_(inputs_of(plan.op) + 1) {
    for (int k = 0; k < count_; ++k) {
      const Operand& operand = plan.operands[k];
      if (operand.on_cpu) {
        Number value = number(host::address(operand), operand.dtype,
                              plan.is_wide[k] ? widened(plan.dtype) : plan.dtype);
        if (!plan.is_wide[k]) value = number(&value, plan.dtype, widened(plan.dtype));
        operands_[k] = {.kind = kByValue, .value = value};
        continue;
      }
      const Bound bound = device.bind(operand);
      buffers_[k] = bound.buffer;
      operands_[k] = {bound.offset, int(operand.dtype), plan.is_wide[k] ? kWide : kInMemory};
      dtypes_ |= just(operand.dtype);
    }
  }

  Fault run() {
    Scratch gate;
    if (divides_integers(plan_.op) && plan_.operands[kRight].on_cpu) {
      const Number value = number(&operands_[kRight].value, plan_.dtype, DType::Long);
      const uint64_t size = int64_t(value.low) < 0 ? -value.low : value.low;
      if (size == 0) return Fault::ZeroDivisor;
      magic_ = magic_for(size, plan_.dtype == DType::Long ? 64 : 32);
    } else if (divides_integers(plan_.op) && plan_.preserves_output) {
      gate = find_whether_no_divisor_is_zero();
      buffers_[kGateSlot] = gate.buffer;
    }

    const bool is_narrow = reach(plan_.dims) <= device_.facts.narrow_limit;
    const bool is_uniform = dtypes_ == just(plan_.dtype);
    const int64_t width = vector_width(plan_.dtype);
    const Dim<kOperands> row = plan_.dims[0];
    // A long row's loose elements get a launch of their own.
    const bool is_long = row.size >= kWavesWorthALaunch * device_.facts.threads;
    const int64_t loose = plan_.dims.rank() == 1 && is_long ? row.size % width : 0;
    if (is_uniform && (row.size - loose) % width == 0 && has_vectors(width)) {
      const int64_t vectors = plan_.dims.numel() / width;
      is_narrow ? launch<uint32_t>(Strategy::MapVectors, vectors, width)
                : launch<unsigned long>(Strategy::MapVectorsWide, vectors, width);
      for (int k = 0; k < count_; ++k) operands_[k].offset += (row.size - loose) * row.stride[k];
      launch<uint32_t>(Strategy::MapElements, loose, 1);
    } else if (is_uniform && is_narrow) {
      launch<uint32_t>(Strategy::MapElements, plan_.dims.numel(), 1);
    } else {
      const bool has_doubles = (dtypes_ | just(plan_.dtype)) & kDoubles;
      launch<unsigned long>(has_doubles ? Strategy::MapMixedDoubles : Strategy::MapMixed,
                            plan_.dims.numel(), 1);
    }
    return Fault::None;
  }

 private:
  bool has_vectors(int64_t width) const {
    for (int k = 0; k < count_; ++k) {
      const int64_t stride = plan_.dims[0].stride[k];
      if (stride == 0 && k != kOut) continue;
      if (stride != 1 || operands_[k].offset % width != 0 ||
          !steps_by_vectors(plan_.dims, k, width, 1)) {
        return false;
      }
    }
    return true;
  }

  // So that a zero divisor leaves the caller's output as it was, with no wait.
  Scratch find_whether_no_divisor_is_zero() const {
    Scratch gate = device_.scratch(1);
    ReducePlan all;
    all.op = ReduceOp::All;
    all.dtype = plan_.dtype;
    all.input = plan_.operands[kRight];
    all.output = {.buffer = gate.buffer.handle, .extent = 1, .dtype = DType::Bool};
    for (int d = 0; d < plan_.dims.rank(); ++d) {
      const Dim<kOperands> dim = plan_.dims[d];
      if (dim.stride[kRight] != 0) all.reduced.push({dim.size, {dim.stride[kRight]}});
    }
    all.collapse();
    reduce(device_, all);
    return gate;
  }

  template <typename Index>
  void launch(Strategy strategy, int64_t count, int64_t width) {
    if (count == 0) return;
    ElementwiseParams<Index> params = {.count = Index(count),
                                       .is_gated = buffers_[kGateSlot].handle != nullptr,
                                       .magic_shift = magic_.shift,
                                       .magic_multiplier = magic_.multiplier};
    fill(params.shape, plan_.dims, width);
    for (int k = 0; k < count_; ++k) {
      params.operands[k] = operands_[k];
      if (width > 1 && operands_[k].kind == kInMemory && plan_.dims[0].stride[k] == 0) {
        params.operands[k].kind = kRepeated;
      }
    }
    const int64_t loads = strategy >= Strategy::MapMixed ? 1 : width > 1 ? kVectorLoads : kUnroll;
    const int64_t threads = ceil_div(count, loads * kGroupThreads) * kGroupThreads;
    device_.launch({strategy, uint8_t(plan_.op), plan_.dtype}, threads, buffers_, params);
  }

  Device& device_;
  const ElementwisePlan& plan_;
  const int count_;
  ElementwiseOperand operands_[kOperands] = {};
  Buffers buffers_;
  DTypeSet dtypes_ = 0;  // Of the operands in memory.
  Magic magic_;
};

}  // namespace

Fault GpuEngine::run(const ElementwisePlan& plan) {
  return ElementwiseLaunch(device(plan.operands[kOut].device), plan).run();
}

}  // namespace mpsx::gpu
