#include "csrc/gpu/metal/engine.h"

#include "csrc/delegate/base.h"
#include "csrc/gpu/engine.h"
#include "csrc/gpu/metal/driver.h"
#include "csrc/gpu/metal/on_host.h"
#include "csrc/runtime/routes.h"

namespace mpsx::gpu::metal {
namespace {

// Between them, they use all that the kernels take from Metal: NaN and exact rounding, both 16-bit
// floats, 64-bit products, shuffles and threadgroup memory.
constexpr KernelId kSelfTest[] = {
    {Strategy::MapVectors, uint8_t(ElementwiseOp::FloorDivide), DType::Float},
    {Strategy::MapElements, uint8_t(ElementwiseOp::IntegerFloorDivide), DType::Long},
    {Strategy::JoinSplits, uint8_t(ReduceOp::NanSum), DType::Half},
    {Strategy::Columns, uint8_t(ReduceOp::ArgMin), DType::BFloat16},
};

// Empty if it passes.
std::string self_test() {
  // A failure of earlier work is not this test's.
  wait_for_gpu();
  try {
    for (const KernelId id : kSelfTest) check_kernel(id);
  } catch (const c10::OutOfMemoryError&) {
    throw;
  } catch (const c10::Error& error) {
    return error.what_without_backtrace();
  } catch (const std::exception& error) {
    return error.what();
  }
  return "";
}

void require_self_test() {
  static const std::string& failure = *new std::string(self_test());
  TORCH_CHECK(failure.empty(),
              "The mpsx engine 'metal' failed its self-test, so it will not run its kernels. "
              "MPSX_ENGINE=host chooses the engine that runs on the CPU. ",
              failure);
}

// Metal has no double precision, so such plans go to the host engine.
class MetalEngine final : public GpuEngine {
 public:
  MetalEngine() : GpuEngine(make_driver(Thresholds::Usual), 1) {}

  using GpuEngine::run;
  Fault run(const ElementwisePlan& plan) override { return route(plan, plan.dtype); }
  void run(const ReducePlan& plan) override { route(plan, plan.dtype); }
  Fault run(const SegmentPlan& plan) override { return route(plan, plan.data.dtype); }

  Fault take_late_fault() override {
    raise_failure();
    return GpuEngine::take_late_fault();
  }

 private:
  template <typename Plan>
  auto route(const Plan& plan, DType dtype) -> decltype(run_on_host(plan)) {
    base().prepare();
    DTypeSet dtypes = just(dtype);
    for_each_buffer(plan, [&](const Operand& operand) { dtypes |= just(operand.dtype); });
    if (dtypes & kDoubles) {
      RouteLog::native_ran_on_cpu();
      return run_on_host(plan);
    }
    require_self_test();
    return GpuEngine::run(plan);
  }
};

}  // namespace

Engine* start() {
  set_base(mps_base());
  return new MetalEngine;
}

}  // namespace mpsx::gpu::metal
