// The CPU as a base. Work is done when its call returns, so a stream is only a name and an event
// only a time.
#include <ATen/CPUGeneratorImpl.h>
#include <c10/core/AutogradState.h>
#include <c10/core/impl/alloc_cpu.h>

#include <atomic>
#include <chrono>
#include <map>
#include <mutex>

#include "csrc/delegate/base.h"
#include "csrc/runtime/host_cache.h"

namespace mpsx {
namespace {

using c10::Device;
using c10::DeviceIndex;
using c10::Stream;
using Clock = std::chrono::steady_clock;

thread_local c10::StreamId current_stream = 0;

class CpuGuard final : public c10::impl::DeviceGuardImplInterface {
 public:
  c10::DeviceType type() const override { return c10::kCPU; }
  DeviceIndex deviceCount() const noexcept override { return 1; }
  Device getDevice() const override { return c10::kCPU; }
  Device exchangeDevice(Device) const override { return c10::kCPU; }
  void setDevice(Device) const override {}
  void uncheckedSetDevice(Device) const noexcept override {}
  c10::DeviceCapability getDeviceCapability(Device) const override { return {}; }

  Stream getStream(Device) const override {
    // Autograd asks for the stream just before it picks the thread for a backward pass. Its device
    // thread would start a second OpenMP team, which competes with this thread's and never hears
    // of torch.set_num_threads, so keep the pass here, as it is for CPU tensors.
    c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
    return stream(current_stream);
  }
  Stream getDefaultStream(Device) const override { return stream(0); }
  Stream getNewStream(Device, int) const override {
    static std::atomic<c10::StreamId> last = 0;
    return stream(++last);
  }
  Stream getStreamFromGlobalPool(Device device, bool) const override {
    return getNewStream(device, 0);
  }
  Stream exchangeStream(Stream next) const override {
    return stream(std::exchange(current_stream, next.id()));
  }
  bool queryStream(const Stream&) const override { return true; }
  void synchronizeStream(const Stream&) const override {}
  void synchronizeDevice(DeviceIndex) const override {}

  void record(void** event, const Stream&, DeviceIndex, c10::EventFlag) const override {
    if (!*event) *event = new Clock::time_point;
    time_of(*event) = Clock::now();
  }
  void destroyEvent(void* event, DeviceIndex) const noexcept override {
    delete static_cast<Clock::time_point*>(event);
  }
  void block(void*, const Stream&) const override {}
  bool queryEvent(void*) const override { return true; }
  void synchronizeEvent(void*) const override {}
  double elapsedTime(void* start, void* end, DeviceIndex) const override {
    return std::chrono::duration<double, std::milli>(time_of(end) - time_of(start)).count();
  }

 private:
  static Stream stream(c10::StreamId id) { return Stream(Stream::UNSAFE, c10::kCPU, id); }
  static Clock::time_point& time_of(void* event) { return *static_cast<Clock::time_point*>(event); }
};

// Nothing needs locking into RAM here, but `is_pinned` must tell what was asked for.
class PinnedAllocator final : public c10::Allocator {
 public:
  static PinnedAllocator& instance() {
    static PinnedAllocator& allocator = *new PinnedAllocator;
    return allocator;
  }

  c10::DataPtr allocate(size_t bytes) override {
    void* block = c10::alloc_cpu(bytes);
    const std::lock_guard lock(mutex_);
    if (block) sizes_.emplace(static_cast<const char*>(block), bytes);
    return {block, block, raw_deleter(), c10::kCPU};
  }

  c10::DeleterFnPtr raw_deleter() const override {
    return [](void* block) {
      const std::lock_guard lock(instance().mutex_);
      instance().sizes_.erase(static_cast<const char*>(block));
      c10::free_cpu(block);
    };
  }

  void copy_data(void* to, const void* from, size_t count) const override {
    default_copy_data(to, from, count);
  }

  bool owns(const void* data) {
    const char* address = static_cast<const char*>(data);
    const std::lock_guard lock(mutex_);
    const auto after = sizes_.upper_bound(address);
    return after != sizes_.begin() && address < std::prev(after)->first + std::prev(after)->second;
  }

 private:
  PinnedAllocator() {
    // A DataLoader forks its next workers while its pinning thread may still run.
    const auto unlock = [] { instance().mutex_.unlock(); };
    pthread_atfork([] { instance().mutex_.lock(); }, unlock, unlock);
  }

  std::mutex mutex_;
  std::map<const char*, size_t> sizes_;
};

class CpuHooks final : public at::AcceleratorHooksInterface {
 public:
  void init() const override {}
  bool hasPrimaryContext(DeviceIndex) const override { return true; }
  bool isPinnedPtr(const void* data) const override {
    return PinnedAllocator::instance().owns(data);
  }
  c10::Allocator* getPinnedMemoryAllocator() const override { return &PinnedAllocator::instance(); }
  Device getDeviceFromPtr(void*) const override { return c10::kCPU; }
  const at::Generator& getDefaultGenerator(DeviceIndex) const override {
    return at::detail::getDefaultCPUGenerator();
  }
  at::Generator getNewGenerator(DeviceIndex) const override {
    return at::detail::createCPUGenerator();
  }
};

}  // namespace

const Base& cpu_base() {
  static const Base cpu = {c10::kCPU, c10::DispatchKey::CPU, *new CpuGuard, *new CpuHooks,
                           host_cache()};
  return cpu;
}

}  // namespace mpsx
