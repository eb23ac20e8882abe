#include "csrc/ops/native.h"

#include <ATen/Dispatch_v2.h>
#include <ATen/OpMathType.h>

#include <cstring>

namespace mpsx {

DType require_dtype(at::ScalarType type, DTypeSet supported, const char* op) {
  const std::optional<DType> dtype = native_dtype(type);
  TORCH_CHECK_NOT_IMPLEMENTED(dtype && contains(supported, *dtype), '"', op,
                              "\" not implemented for '", type, "'");
  return *dtype;
}

Operand operand(const at::TensorBase& tensor) {
  const c10::Storage& storage = tensor.storage();
  const DType dtype = *native_dtype(tensor.scalar_type());
  const Operand result = {.buffer = const_cast<void*>(storage.data()),
                          .offset = tensor.storage_offset() * size_of(dtype),
                          .extent = int64_t(storage.nbytes()),
                          .dtype = dtype,
                          .on_cpu = tensor.is_cpu(),
                          .device = storage.device().index()};
  // A storage can be shrunk under its tensors, as FSDP does to free it.
  int64_t last = 0;
  for (int64_t d = 0; d < tensor.dim(); ++d) last += (tensor.sizes()[d] - 1) * tensor.strides()[d];
  TORCH_CHECK(tensor.numel() == 0 || result.offset + (last + 1) * size_of(dtype) <= result.extent,
              "A tensor of shape ", tensor.sizes(), " does not fit in its storage of ",
              result.extent, " bytes. Was the storage resized?");
  return result;
}

Immediate immediate(const at::Scalar& value, at::ScalarType type) {
  Immediate result;
  AT_DISPATCH_V2(type, "immediate", AT_WRAP([&] {
                   value.to<scalar_t>();
                   const auto wide = value.to<at::opmath_type<scalar_t>>();
                   std::memcpy(result.bytes, &wide, sizeof(wide));
                 }),
                 AT_EXPAND(AT_ALL_TYPES_AND_COMPLEX), at::kBool, at::kHalf, at::kBFloat16,
                 at::kComplexHalf);
  return result;
}

}  // namespace mpsx
