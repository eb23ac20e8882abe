#include "csrc/runtime/profiler.h"

#include <c10/core/DeviceGuard.h>
#include <c10/core/Event.h>
#include <c10/util/ApproximateClock.h>
#include <torch/csrc/profiler/stubs/base.h>

#include "csrc/delegate/base.h"

namespace mpsx {
namespace {

using torch::profiler::impl::ProfilerVoidEventStub;

// The profiler records an event before and after each operator.
class Stubs final : public torch::profiler::impl::ProfilerStubs {
 public:
  bool enabled() const override { return true; }

  void record(c10::DeviceIndex* index, ProfilerVoidEventStub* slot, int64_t* now) const override {
    const c10::Device device = guard_.getDevice();
    if (index) *index = device.index();
    if (now) *now = c10::getTime();
    auto event = std::make_shared<c10::Event>(kMpsx, c10::EventFlag::BACKEND_DEFAULT);
    event->record(guard_.getStream(device));
    *slot = std::move(event);
  }

  float elapsed(const ProfilerVoidEventStub* from, const ProfilerVoidEventStub* to) const override {
    const auto& start = *static_cast<c10::Event*>(from->get());
    const auto& end = *static_cast<c10::Event*>(to->get());
    start.synchronize();
    end.synchronize();
    return float(start.elapsedTime(end) * 1000);  // Microseconds.
  }

  void onEachDevice(std::function<void(int)> visit) const override {
    for (c10::DeviceIndex i = 0; i < guard_.deviceCount(); ++i) {
      const c10::DeviceGuard current({kMpsx, i});
      visit(i);
    }
  }

  void synchronize() const override { guard_.synchronizeDevice(guard_.getDevice().index()); }

  // These are for a vendor's own tracing tools.
  void mark(const char*) const override {}
  void rangePush(const char*) const override {}
  void rangePop() const override {}

 private:
  const c10::impl::VirtualGuardImpl guard_{kMpsx};
};

}  // namespace

void register_profiler() { torch::profiler::impl::registerPrivateUse1Methods(new Stubs); }

}  // namespace mpsx
