// The operators that only make or reshape tensors, and so never reach the base.
#include "csrc/runtime/tensors.h"

#include <ATen/EmptyTensor.h>
#include <ATen/native/TensorFactories.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/unfold_native.h>
#include <ATen/ops/view_as_complex_native.h>
#include <ATen/ops/view_as_real_native.h>
#include <ATen/ops/view_native.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include "csrc/delegate/base.h"
#include "csrc/runtime/allocator.h"

namespace mpsx {
namespace {

using at::IntArrayRef;
using at::Tensor;
using std::optional;

constexpr c10::DispatchKeySet kKeys(c10::DispatchKey::PrivateUse1);

template <typename Make>
Tensor make_for_user(optional<at::Device> device, optional<bool> pin_memory, Make make) {
  TORCH_CHECK(!pin_memory.value_or(false), "Only dense CPU tensors can be pinned");
  const c10::OptionalDeviceGuard guard(device);
  Tensor result = make();
  const auto& context = at::globalContext();
  if (context.deterministicAlgorithms() && context.deterministicFillUninitializedMemory()) {
    at::native::fill_empty_deterministic_(result);
  }
  return result;
}

Tensor empty_memory_format(IntArrayRef sizes, optional<at::ScalarType> dtype, optional<at::Layout>,
                           optional<at::Device> device, optional<bool> pin_memory,
                           optional<at::MemoryFormat> format) {
  return make_for_user(device, pin_memory, [&] {
    return at::detail::empty_generic(sizes, allocator(), kKeys, c10::dtype_or_default(dtype),
                                     format);
  });
}

Tensor empty_strided(IntArrayRef sizes, IntArrayRef strides, optional<at::ScalarType> dtype,
                     optional<at::Layout>, optional<at::Device> device, optional<bool> pin_memory) {
  return make_for_user(device, pin_memory, [&] {
    return at::detail::empty_strided_generic(sizes, strides, allocator(), kKeys,
                                             c10::dtype_or_default(dtype));
  });
}

// Copy-on-write would swap the DataPtr's context, which is our link to the base storage.
Tensor lazy_clone(const Tensor& self) { return self.clone(); }

void record_stream(Tensor& self, at::Stream stream) {
  c10::getDeviceAllocator(kMpsx)->recordStream(self.storage().data_ptr(), stream);
}

// Lets `Module.to` keep its Parameters, as it does between the CPU and CUDA.
bool has_compatible_shallow_copy_type(const Tensor& self, const Tensor& from) {
  const auto is_plain = [](const Tensor& tensor) {
    return (tensor.is_privateuseone() || tensor.is_cpu() ||
            tensor.device().type() == base().type) &&
           !tensor.is_nested() && !tensor.is_quantized() && tensor.layout() == at::kStrided;
  };
  return (is_plain(self) && is_plain(from)) ||
         self.unsafeGetTensorImpl()->has_compatible_shallow_copy_type(from.key_set());
}

}  // namespace

Tensor empty(IntArrayRef sizes, IntArrayRef strides, at::TensorOptions options) {
  const c10::DeviceGuard guard(options.device());
  const at::ScalarType dtype = options.dtype().toScalarType();
  if (strides.empty()) {
    return at::detail::empty_generic(sizes, allocator(), kKeys, dtype, options.memory_format_opt());
  }
  return at::detail::empty_strided_generic(sizes, strides, allocator(), kKeys, dtype);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  m.impl("empty.memory_format", TORCH_FN(empty_memory_format));
  m.impl("empty_strided", TORCH_FN(empty_strided));
  m.impl("as_strided", TORCH_FN(at::native::as_strided_tensorimpl));
  m.impl("view", TORCH_FN(at::native::view));
  m.impl("_reshape_alias", TORCH_FN(at::native::_reshape_alias));
  m.impl("unfold", TORCH_FN(at::native::unfold));
  m.impl("view_as_real", TORCH_FN(at::native::view_as_real));
  m.impl("view_as_complex", TORCH_FN(at::native::view_as_complex));
  m.impl("_lazy_clone", TORCH_FN(lazy_clone));
  m.impl("record_stream", TORCH_FN(record_stream));
  m.impl("_has_compatible_shallow_copy_type", TORCH_FN(has_compatible_shallow_copy_type));
}

TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, m) {
  m.impl("_has_compatible_shallow_copy_type", TORCH_FN(has_compatible_shallow_copy_type));
}

}  // namespace mpsx
