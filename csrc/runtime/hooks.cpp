#include "csrc/runtime/hooks.h"

#include <ATen/core/CachingHostAllocator.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>

#include "csrc/delegate/base.h"
#include "csrc/runtime/allocator.h"
#include "csrc/runtime/generator.h"
#include "csrc/runtime/guard.h"
#include "csrc/runtime/profiler.h"

namespace mpsx {
namespace {

using c10::DeviceIndex;

class Hooks final : public at::PrivateUse1HooksInterface {
 public:
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  void init() const override { base().prepare(); }
  bool hasPrimaryContext(DeviceIndex index) const override {
    return base().hooks.hasPrimaryContext(index);
  }

  DeviceIndex deviceCount() const override { return guard().deviceCount(); }
  DeviceIndex getCurrentDevice() const override { return guard().getDevice().index(); }
  void setCurrentDevice(DeviceIndex index) const override { guard().setDevice({kMpsx, index}); }
  DeviceIndex exchangeDevice(DeviceIndex index) const override {
    return guard().exchangeDevice({kMpsx, index}).index();
  }
  DeviceIndex maybeExchangeDevice(DeviceIndex index) const override {
    return exchangeDevice(index);
  }
  c10::Device getDeviceFromPtr(void* data) const override {
    return mpsx_device(base().hooks.getDeviceFromPtr(data));
  }

  const at::Generator& getDefaultGenerator(DeviceIndex index) const override {
    return default_generator(index);
  }
  at::Generator getNewGenerator(DeviceIndex index) const override { return new_generator(index); }

  bool isPinnedPtr(const void* data) const override { return base().hooks.isPinnedPtr(data); }
  c10::Allocator* getPinnedMemoryAllocator() const override {
    return base().hooks.getPinnedMemoryAllocator();
  }
  void resizePrivateUse1Bytes(const c10::Storage& storage, size_t bytes) const override {
    resize_storage(storage, bytes);
  }

 private:
  static const c10::impl::DeviceGuardImplInterface& guard() {
    return *c10::impl::getDeviceGuardImpl(kMpsx);
  }
};

// The base's pinned memory, for torch.accelerator. Only CUDA's has a cache and statistics.
class PinnedMemory final : public at::HostAllocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    return base().hooks.getPinnedMemoryAllocator()->allocate(bytes);
  }
  void copy_data(void* to, const void* from, size_t count) const override {
    default_copy_data(to, from, count);
  }
  bool record_event(void* data, void* context, c10::Stream stream) override {
    return cache() && cache()->record_event(data, context, base_stream(stream));
  }
  at::HostStats get_stats() override { return cache() ? cache()->get_stats() : at::HostStats(); }
  void empty_cache() override {
    if (cache()) cache()->empty_cache();
  }
  void reset_accumulated_stats() override {
    if (cache()) cache()->reset_accumulated_stats();
  }
  void reset_peak_stats() override {
    if (cache()) cache()->reset_peak_stats();
  }

 private:
  static at::HostAllocator* cache() { return at::getHostAllocator(base().type); }
};

}  // namespace

void register_hooks() {
  at::RegisterPrivateUse1HooksInterface(new Hooks);
  at::setHostAllocator(kMpsx, new PinnedMemory);
  register_profiler();
}

}  // namespace mpsx
