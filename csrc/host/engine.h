// The engine that runs plans on the CPU's own memory, in SIMD loops on ATen's threads.
#pragma once

#include <cstring>

#include "csrc/host/staging.h"
#include "csrc/plan/engine.h"

namespace mpsx::host {

class HostEngine final : public Engine {
 public:
  Fault run(const ElementwisePlan& plan) override;
  void run(const ReducePlan& plan) override;
  Fault run(const SegmentPlan& plan) override;
  Fault run(const IndexPlan& plan) override;
  void run(const MatmulPlan& plan) override;
  void run(const PoolPlan& plan) override;
  void run(const BernoulliPlan& plan) override;

  bool has(Speedup speedup) const override {
    return speedup != Speedup::Matmul || kernels().beats_blas;
  }

  std::string device_name(int) override { return std::string("host (") + kernels().name + ")"; }

  Immediate read(const Operand& operand) override {
    Immediate value;
    std::memcpy(value.bytes, address(operand), size_of(operand.dtype));
    return value;
  }
};

}  // namespace mpsx::host
