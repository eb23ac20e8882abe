// MPS as a base. Its guard, hooks and allocator each need some mending.
#include <ATen/detail/MPSHooksInterface.h>
#include <ATen/mps/MPSAllocatorInterface.h>

#include <cstring>

#include "csrc/delegate/base.h"
#include "csrc/gpu/metal/platform.h"
#include "csrc/gpu/metal/stream.h"

namespace mpsx {
namespace {

using c10::Device;
using c10::DeviceIndex;
using c10::Stream;
namespace metal = gpu::metal;

void wait() {
  prepare_gpu();
  metal::wait_for_gpu();
}

void watch() {
  prepare_gpu();
  metal::on_queue(metal::watch_for_failure);
}

// There is one device and one stream. MPS's own guard cannot query or wait for the stream, and
// says that there is no float64.
class MpsGuard final : public c10::impl::DeviceGuardImplInterface {
 public:
  c10::DeviceType type() const override { return c10::kMPS; }
  DeviceIndex deviceCount() const noexcept override { return 1; }
  Device getDevice() const override { return {c10::kMPS, 0}; }
  Device exchangeDevice(Device) const override { return getDevice(); }
  void setDevice(Device) const override {}
  void uncheckedSetDevice(Device) const noexcept override {}
  c10::DeviceCapability getDeviceCapability(Device) const override { return {}; }

  Stream getStream(Device) const override { return Stream(Stream::DEFAULT, getDevice()); }
  Stream getDefaultStream(Device device) const override { return getStream(device); }
  Stream getNewStream(Device device, int) const override { return getStream(device); }
  Stream getStreamFromGlobalPool(Device device, bool) const override { return getStream(device); }
  Stream exchangeStream(Stream) const override { return getStream(getDevice()); }
  // Work that nothing has committed would never finish, however long the caller polled.
  bool queryStream(const Stream&) const override {
    wait();
    return true;
  }
  void synchronizeStream(const Stream&) const override { wait(); }
  void synchronizeDevice(DeviceIndex) const override { wait(); }

  void record(void** event, const Stream& stream, DeviceIndex index,
              c10::EventFlag flag) const override {
    prepare_gpu();
    stock_.record(event, stream, index, flag);
  }
  void destroyEvent(void* event, DeviceIndex index) const noexcept override {
    stock_.destroyEvent(event, index);
  }
  // The one stream is already in order.
  void block(void*, const Stream&) const override {}
  bool queryEvent(void* event) const override { return stock_.queryEvent(event); }
  void synchronizeEvent(void* event) const override { stock_.synchronizeEvent(event); }
  double elapsedTime(void* start, void* end, DeviceIndex index) const override {
    return stock_.elapsedTime(start, end, index);
  }

 private:
  const c10::impl::DeviceGuardImplInterface& stock_ = *c10::impl::getDeviceGuardImpl(c10::kMPS);
};

// MPS's pinned allocator gives handles, which a CPU tensor cannot use. The GPU can read any memory.
class MpsHooks final : public at::AcceleratorHooksInterface {
 public:
  void init() const override {}
  bool hasPrimaryContext(DeviceIndex) const override { return true; }
  Device getDeviceFromPtr(void*) const override { return {c10::kMPS, 0}; }
  bool isPinnedPtr(const void* data) const override { return cpu_base().hooks.isPinnedPtr(data); }
  c10::Allocator* getPinnedMemoryAllocator() const override {
    return cpu_base().hooks.getPinnedMemoryAllocator();
  }
  const at::Generator& getDefaultGenerator(DeviceIndex index) const override {
    return at::detail::getMPSHooks().getDefaultGenerator(index);
  }
  at::Generator getNewGenerator(DeviceIndex index) const override {
    return at::detail::getMPSHooks().getNewGenerator(index);
  }
};

class MpsAllocator final : public c10::DeviceAllocator {
 public:
  // MPS raises a plain RuntimeError.
  c10::DataPtr allocate(size_t bytes) override {
    try {
      return stock_.allocate(bytes);
    } catch (const c10::Error& error) {
      TORCH_CHECK_WITH(OutOfMemoryError, false, "mpsx out of memory. ",
                       error.what_without_backtrace());
    }
  }
  // MPS would copy the handles.
  void copy_data(void* to, const void* from, size_t count) const override {
    wait();
    if (count > 0) std::memcpy(metal::contents(to), metal::contents(from), count);
  }

  bool initialized() override { return stock_.initialized(); }
  void emptyCache(c10::MempoolId_t pool) override { stock_.emptyCache(pool); }
  void recordStream(const c10::DataPtr&, Stream) override {}
  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(DeviceIndex index) override {
    return stock_.getDeviceStats(index);
  }
  void resetAccumulatedStats(DeviceIndex index) override { stock_.resetAccumulatedStats(index); }
  void resetPeakStats(DeviceIndex index) override { stock_.resetPeakStats(index); }
  std::pair<size_t, size_t> getMemoryInfo(DeviceIndex index) override {
    return stock_.getMemoryInfo(index);
  }

 private:
  c10::DeviceAllocator& stock_ = *at::mps::getIMPSAllocator();
};

}  // namespace

const Base& mps_base() {
  TORCH_CHECK(at::detail::getMPSHooks().hasMPS(),
              "torch finds no GPU for MPS, which needs macOS 14 or later");
  static const UnifiedMemory unified = {watch, wait, metal::contents};
  static const Base mps = {c10::kMPS,         c10::DispatchKey::MPS, *new MpsGuard, *new MpsHooks,
                           *new MpsAllocator, prepare_gpu,           &unified};
  return mps;
}

}  // namespace mpsx
