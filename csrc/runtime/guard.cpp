#include "csrc/runtime/guard.h"

#include <cstdlib>

#include "csrc/delegate/base.h"
#include "csrc/runtime/engine.h"

namespace mpsx {
namespace {

using c10::Device;
using c10::DeviceIndex;
using c10::Stream;

const c10::impl::DeviceGuardImplInterface& inner() { return base().guard; }

Stream mpsx_stream(Stream stream) {
  return Stream(Stream::UNSAFE, mpsx_device(stream.device()), stream.id());
}

// Under torchrun each process names its device by its local rank. Where a machine only ever has
// one device, those all mean that one.
int sharing_processes() {
  const char* count = std::getenv("LOCAL_WORLD_SIZE");
  return count && base().type != c10::kCUDA ? std::atoi(count) : 1;
}

class Guard final : public c10::impl::DeviceGuardImplInterface {
 public:
  c10::DeviceType type() const override { return kMpsx; }
  DeviceIndex deviceCount() const noexcept override { return inner().deviceCount(); }
  Device getDevice() const override { return mpsx_device(inner().getDevice()); }
  Device exchangeDevice(Device device) const override {
    return mpsx_device(inner().exchangeDevice(base_device(device)));
  }
  void setDevice(Device device) const override { inner().setDevice(base_device(device)); }
  void uncheckedSetDevice(Device device) const noexcept override {
    inner().uncheckedSetDevice(base().device(device.index()));
  }
  c10::DeviceCapability getDeviceCapability(Device device) const override {
    return inner().getDeviceCapability(base_device(device));
  }

  Stream getStream(Device device) const override {
    return mpsx_stream(inner().getStream(base_device(device)));
  }
  Stream getDefaultStream(Device device) const override {
    return mpsx_stream(inner().getDefaultStream(base_device(device)));
  }
  Stream getNewStream(Device device, int priority) const override {
    return mpsx_stream(inner().getNewStream(base_device(device), priority));
  }
  Stream getStreamFromGlobalPool(Device device, bool is_high_priority) const override {
    return mpsx_stream(inner().getStreamFromGlobalPool(base_device(device), is_high_priority));
  }
  Stream exchangeStream(Stream stream) const override {
    return mpsx_stream(inner().exchangeStream(base_stream(stream)));
  }
  void* getStreamNativeHandle(Stream stream) const override {
    return inner().getStreamNativeHandle(base_stream(stream));
  }
  bool queryStream(const Stream& stream) const override {
    return inner().queryStream(base_stream(stream));
  }
  void synchronizeStream(const Stream& stream) const override {
    inner().synchronizeStream(base_stream(stream));
    raise_late_fault();
  }
  void synchronizeDevice(DeviceIndex index) const override {
    inner().synchronizeDevice(base_device({kMpsx, index}).index());
    raise_late_fault();
  }
  void recordDataPtrOnStream(const c10::DataPtr& data, const Stream& stream) const override {
    c10::getDeviceAllocator(kMpsx)->recordStream(data, stream);
  }

  void record(void** event, const Stream& stream, DeviceIndex index,
              c10::EventFlag flag) const override {
    inner().record(event, base_stream(stream), index, flag);
  }
  void destroyEvent(void* event, DeviceIndex index) const noexcept override {
    inner().destroyEvent(event, index);
  }
  void block(void* event, const Stream& stream) const override {
    inner().block(event, base_stream(stream));
  }
  bool queryEvent(void* event) const override { return inner().queryEvent(event); }
  void synchronizeEvent(void* event) const override {
    inner().synchronizeEvent(event);
    raise_late_fault();
  }
  double elapsedTime(void* start, void* end, DeviceIndex index) const override {
    return inner().elapsedTime(start, end, index);
  }
};

}  // namespace

Device base_device(Device device) {
  if (!device.has_index()) return inner().getDevice();
  if (device.index() == 0 || device.index() < inner().deviceCount()) {
    return base().device(device.index());
  }
  TORCH_CHECK(device.index() < sharing_processes(), "There is no device ", device,
              ": torch.mpsx.device_count() is ", int(inner().deviceCount()),
              ". Use a lower index, or just \"mpsx\".");
  return base().device(0);
}

Stream base_stream(Stream stream) {
  return Stream(Stream::UNSAFE, base_device(stream.device()), stream.id());
}

void register_guard() { c10::impl::registerDeviceGuard(kMpsx, new Guard); }

}  // namespace mpsx
