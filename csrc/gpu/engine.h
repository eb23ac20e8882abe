// The engine that runs plans on the kernels of metal/, through any driver.
#pragma once

#include <atomic>
#include <memory>

#include "csrc/gpu/device.h"

namespace mpsx::gpu {

class GpuEngine : public Engine {
 public:
  GpuEngine(std::unique_ptr<Driver> driver, int devices)
      : driver_(std::move(driver)), devices_(devices) {}

  Fault run(const ElementwisePlan& plan) override;
  void run(const ReducePlan& plan) override;
  Fault run(const SegmentPlan& plan) override;
  Fault run(const IndexPlan& plan) override;
  using Engine::run;

  // No GPU has timed any of them. The emulator is there to test them.
  bool has(Speedup speedup) const override {
    return driver_->target() == Target::Emulator && speedup <= Speedup::Indexing;
  }
  Immediate read(const Operand& operand) override { return device(operand.device).read(operand); }
  Fault take_late_fault() override;
  std::string device_name(int index) override { return device(index).facts.name; }
  std::map<std::string, int64_t> launch_counts() override;

 private:
  // A device starts when it is first used.
  Device& device(int index);

  const std::unique_ptr<Driver> driver_;
  std::mutex mutex_;
  std::vector<std::atomic<Device*>> devices_;
};

void reduce(Device& device, const ReducePlan& plan);

}  // namespace mpsx::gpu
