// The stock device that owns mpsx's memory and runs the operators that have no native kernel.
#pragma once

#include <ATen/detail/AcceleratorHooksInterface.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/DispatchKeySet.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

namespace mpsx {

constexpr c10::DeviceType kMpsx = c10::DeviceType::PrivateUse1;

// A GPU whose memory the CPU can use too, so that the CPU's kernels serve where it has none.
struct UnifiedMemory {
  // Call it before giving the GPU work, so that a failure of that work is noticed.
  void (*watch)();
  // Call it before the CPU touches the memory.
  void (*wait)();
  // Of a storage's data, which is only a handle.
  char* (*address)(const void* data);
};

// All that is particular to a base, as c10's device-generic interfaces.
struct Base {
  c10::DeviceType type;
  c10::DispatchKey key;
  const c10::impl::DeviceGuardImplInterface& guard;
  const at::AcceleratorHooksInterface& hooks;
  c10::DeviceAllocator& allocator;
  // Call it before using the device's memory. It starts a GPU on first use, and raises in a process
  // that was forked after that.
  void (*prepare)() = [] {};
  const UnifiedMemory* unified = nullptr;

  // mpsx:N is the base's device N. CPU tensors have no index.
  c10::Device device(c10::DeviceIndex index) const {
    return type == c10::kCPU ? c10::Device(type) : c10::Device(type, index);
  }
};

inline c10::Device mpsx_device(c10::Device of_base) {
  return {kMpsx, of_base.has_index() ? of_base.index() : c10::DeviceIndex(0)};
}

const Base& base();
void set_base(const Base& chosen);

// For mpsx, its base or the CPU.
inline c10::BackendComponent backend_of(c10::DeviceType type) {
  if (type == c10::kCPU) return c10::BackendComponent::CPUBit;
  return c10::toBackendComponent(type == kMpsx ? c10::DispatchKey::PrivateUse1 : base().key);
}

// The CPU, with the caching allocator, streams and pinned memory that a device needs.
const Base& cpu_base();
// Does not initialise CUDA.
const Base& cuda_base();
// Only in a build with the Metal engine.
const Base& mps_base();

// The `prepare` of a GPU base.
void prepare_gpu();

// Marks the current thread as running a base's kernel on behalf of mpsx.
class BaseScope {
 public:
  BaseScope();
  ~BaseScope();
  BaseScope(const BaseScope&) = delete;
  BaseScope& operator=(const BaseScope&) = delete;

  static bool is_active();
};

}  // namespace mpsx
