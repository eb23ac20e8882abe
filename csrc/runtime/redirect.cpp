// Every tensor is made by `empty`, `empty_strided` or one of a few rarer factories, so only those
// and `to` need to look at their device argument. Other operators never come here.
#include "csrc/runtime/redirect.h"

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty_ops.h>
#include <ATen/ops/empty_strided_ops.h>
#include <ATen/ops/to_native.h>

#include <atomic>

#include "csrc/delegate/base.h"
#include "csrc/delegate/overrides.h"
#include "csrc/runtime/guard.h"

namespace mpsx {
namespace {

using at::Tensor;
using c10::Device;
using c10::DispatchKey;
using c10::DispatchKeySet;
using c10::SymIntArrayRef;
using std::optional;

std::atomic<uint32_t> redirected_types = 0;

optional<Device> redirected(optional<Device> device) {
  if (!device || !(redirected_types >> int(device->type()) & 1) || BaseScope::is_active()) {
    return device;
  }
  return mpsx_device(base_device({kMpsx, device->index()}));
}

// These two are too hot to be boxed.
Tensor empty(SymIntArrayRef sizes, optional<at::ScalarType> dtype, optional<at::Layout> layout,
             optional<Device> device, optional<bool> pin, optional<at::MemoryFormat> format) {
  device = redirected(device);
  const DispatchKeySet keys(c10::computeDispatchKey(dtype, layout, device));
  return at::_ops::empty_memory_format::redispatch(keys, sizes, dtype, layout, device, pin, format);
}

Tensor empty_strided(SymIntArrayRef sizes, SymIntArrayRef strides, optional<at::ScalarType> dtype,
                     optional<at::Layout> layout, optional<Device> device, optional<bool> pin) {
  device = redirected(device);
  const DispatchKeySet keys(c10::computeDispatchKey(dtype, layout, device));
  return at::_ops::empty_strided::redispatch(keys, sizes, strides, dtype, layout, device, pin);
}

class Factory final : public c10::OperatorKernel {
 public:
  Factory(const c10::OperatorHandle& op, int position)
      : select_backend_(op.getComputedKernelForDispatchKey(DispatchKey::BackendSelect)),
        from_end_(op.schema().arguments().size() - position) {}

  void operator()(const c10::OperatorHandle& op, DispatchKeySet keys, c10::Stack* stack) {
    c10::IValue& device = *(stack->end() - from_end_);
    device = redirected(device.toOptional<Device>());
    select_backend_.callBoxed(op, keys, stack);
  }

 private:
  const c10::SafeKernelFunction select_backend_;
  const size_t from_end_;
};

Tensor to_device(const Tensor& self, Device device, at::ScalarType dtype, bool non_blocking,
                 bool copy, optional<at::MemoryFormat> format) {
  return at::native::to(self, *redirected(device), dtype, non_blocking, copy, format);
}

Tensor to_options(const Tensor& self, optional<at::ScalarType> dtype, optional<at::Layout> layout,
                  optional<Device> device, optional<bool> pin, bool non_blocking, bool copy,
                  optional<at::MemoryFormat> format) {
  return at::native::to(self, dtype, layout, redirected(device), pin, non_blocking, copy, format);
}

void register_kernels() {
  auto& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const c10::OperatorHandle op = *dispatcher.findOp(name);
    if (name.getNamespace() != "aten" || !op.hasKernelForDispatchKey(DispatchKey::BackendSelect) ||
        op.hasKernelForDispatchKey(DispatchKey::CompositeExplicitAutograd)) {
      continue;
    }
    if (const auto position = op.schema().argumentIndexWithName("device")) {
      auto kernel = std::make_unique<Factory>(op, *position);
      override_kernel(name, DispatchKey::BackendSelect,
                      torch::CppFunction::makeFromBoxedFunctor(std::move(kernel)));
    }
  }
  override_kernel({"aten::empty", "memory_format"}, DispatchKey::BackendSelect, unboxed<empty>());
  override_kernel({"aten::empty_strided", ""}, DispatchKey::BackendSelect,
                  unboxed<empty_strided>());
  constexpr DispatchKey kComposite = DispatchKey::CompositeImplicitAutograd;
  override_kernel({"aten::to", "device"}, kComposite, unboxed<to_device>());
  override_kernel({"aten::to", "dtype_layout"}, kComposite, unboxed<to_options>());
}

}  // namespace

void redirect(c10::DeviceType type) {
  // The sparse constructors make the device current before they ask for any tensor. A CUDA build
  // of torch has a guard even with no GPU, but it raises.
  if (type != base().type && (!c10::impl::hasDeviceGuardImpl(type) ||
                              c10::impl::getDeviceGuardImpl(type)->deviceCount() == 0)) {
    using c10::impl::NoOpDeviceGuardImpl;
    if (type == c10::kCUDA) registerDeviceGuard(type, new NoOpDeviceGuardImpl<c10::kCUDA>);
    if (type == c10::kMPS) registerDeviceGuard(type, new NoOpDeviceGuardImpl<c10::kMPS>);
  }
  if (redirected_types.fetch_or(1u << int(type)) == 0) register_kernels();
}

}  // namespace mpsx
