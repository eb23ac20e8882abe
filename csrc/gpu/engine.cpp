#include "csrc/gpu/engine.h"

#include "csrc/delegate/base.h"

namespace mpsx::gpu {

Device& GpuEngine::device(int index) {
  base().prepare();
  if (Device* started = devices_.at(index).load(std::memory_order_acquire)) return *started;
  const std::lock_guard lock(mutex_);
  if (!devices_[index]) devices_[index] = new Device(*driver_, index);
  return *devices_[index];
}

Fault GpuEngine::take_late_fault() {
  for (Device* started : devices_) {
    if (!started) continue;
    // A forked child does not have the fault word's memory.
    base().prepare();
    if (const Fault fault = started->take_fault(); fault != Fault::None) return fault;
  }
  return Fault::None;
}

std::map<std::string, int64_t> GpuEngine::launch_counts() {
  std::map<std::string, int64_t> counts;
  for (Device* started : devices_) {
    if (started) started->count_launches(counts);
  }
  return counts;
}

}  // namespace mpsx::gpu
