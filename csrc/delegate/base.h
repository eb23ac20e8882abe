// The stock device that owns mpsx's memory and runs the operators that have no native kernel.
#pragma once

#include <ATen/detail/AcceleratorHooksInterface.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/DispatchKeySet.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

namespace mpsx {

constexpr c10::DeviceType kMpsx = c10::DeviceType::PrivateUse1;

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

// For mpsx or its base.
inline c10::BackendComponent backend_of(c10::DeviceType type) {
  return c10::toBackendComponent(type == kMpsx ? c10::DispatchKey::PrivateUse1 : base().key);
}

// The CPU, with the caching allocator, streams and pinned memory that a device needs.
const Base& cpu_base();
// Does not initialise CUDA.
const Base& cuda_base();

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
