// _local_scalar_dense, which is behind `.item()`.
#include <ATen/Dispatch_v2.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/_local_scalar_dense_ops.h>
#include <c10/util/Load.h>

#include "csrc/ops/native.h"

namespace mpsx {
namespace {

at::Scalar item(const at::Tensor& tensor) {
  TORCH_CHECK(tensor.numel() > 0, "_local_scalar_dense: Empty tensor not supported");
  const Immediate value = engine().read(operand(tensor));
  raise_late_fault();
  return AT_DISPATCH_V2(tensor.scalar_type(), "item",
                        AT_WRAP([&] { return at::Scalar(c10::load<scalar_t>(value.bytes)); }),
                        AT_EXPAND(AT_ALL_TYPES_AND_COMPLEX), AT_EXPAND(AT_BAREBONES_UNSIGNED_TYPES),
                        at::kBool, at::kHalf, at::kBFloat16, at::kComplexHalf);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) { add_native<at::_ops::_local_scalar_dense, item>(m); }

}  // namespace mpsx
