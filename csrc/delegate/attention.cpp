// scaled_dot_product_attention asks the device which kernel to use, and without an answer takes
// the slow one that materialises the scores.
#include <ATen/SDPBackend.h>
#include <ATen/native/transformers/attention.h>
#include <ATen/ops/_fused_sdp_choice_ops.h>
#include <ATen/ops/_scaled_dot_product_attention_math_for_mps.h>
#include <ATen/ops/_scaled_dot_product_flash_attention.h>
#include <ATen/ops/constant_pad_nd.h>

#include <cmath>

#include "csrc/delegate/base.h"
#include "csrc/delegate/crossing.h"
#include "csrc/delegate/overrides.h"
#include "csrc/runtime/guard.h"

namespace mpsx {
namespace {

using at::SDPBackend;
using at::Tensor;
using std::optional;

constexpr int64_t kFlashAlignment = 8;

// All that the base looks at when it chooses. It has no memory, so it can also stand for the
// symbolic tensors of torch.compile and the wrappers of torch.func.
Tensor stand_in(const Tensor& tensor) {
  if (!tensor.defined() || !tensor.is_privateuseone()) return tensor;
  const c10::InferenceMode may_require_grad(false);
  Tensor result;
  if (tensor.is_nested()) {
    result = Crossing().to_base(tensor);
  } else {
    result = at::detail::make_tensor<c10::TensorImpl>(c10::DispatchKeySet(base().key),
                                                      tensor.dtype(), base_device(tensor.device()));
    result.unsafeGetTensorImpl()->set_sizes_and_strides(tensor.sym_sizes(), tensor.sym_strides(),
                                                        tensor.sym_storage_offset());
  }
  if (tensor.requires_grad()) result.set_requires_grad(true);
  return result;
}

// MPS makes no choice of its own: its one fused kernel has neither dropout nor a backward.
bool suits_mps(const Tensor& query, const Tensor& key, const Tensor& value,
               const optional<Tensor>& mask, double dropout) {
  const auto is_plain = [&](const Tensor& tensor) {
    return !tensor.is_nested() && tensor.dim() == 4 && tensor.is_contiguous_or_false() &&
           tensor.sym_size(0) == query.sym_size(0) && tensor.sym_size(1) == query.sym_size(1);
  };
  const bool needs_grad = query.requires_grad() || key.requires_grad() || value.requires_grad() ||
                          (mask && mask->requires_grad());
  return dropout == 0 && query.is_floating_point() && query.scalar_type() != at::kDouble &&
         !(needs_grad && c10::GradMode::is_enabled()) && is_plain(query) && is_plain(key) &&
         is_plain(value);
}

int64_t choose(const Tensor& query, const Tensor& key, const Tensor& value,
               const optional<Tensor>& mask, double dropout, bool is_causal, optional<double> scale,
               bool enable_gqa) {
  if (base().type == c10::kMPS) {
    const bool is_fused = suits_mps(query, key, value, mask, dropout) && !(mask && is_causal);
    return int64_t(is_fused ? SDPBackend::overrideable : SDPBackend::math);
  }
  const int64_t choice = at::_ops::_fused_sdp_choice::redispatch(
      c10::DispatchKeySet(base().key), stand_in(query), stand_in(key), stand_in(value),
      mask ? optional(stand_in(*mask)) : mask, dropout, is_causal, scale, enable_gqa);
  // For any device but CUDA, torch takes "flash" to mean the CPU's kernel.
  const bool is_cuda_flash =
      base().type == c10::kCUDA && choice == int64_t(SDPBackend::flash_attention);
  return is_cuda_flash ? int64_t(SDPBackend::overrideable) : choice;
}

Tensor cuda_flash(const Tensor& query, const Tensor& key, const Tensor& value, double dropout,
                  bool is_causal, optional<double> scale) {
  const int64_t width =
      query.is_nested() ? query.size(-1) : query.sym_size(-1).guard_int(__FILE__, __LINE__);
  const int64_t missing = (kFlashAlignment - width % kFlashAlignment) % kFlashAlignment;
  const auto padded = [&](const Tensor& x) {
    return missing ? at::constant_pad_nd(x, {0, missing}) : x;
  };
  const Tensor result = std::get<0>(at::_scaled_dot_product_flash_attention(
      padded(query), padded(key), padded(value), dropout, is_causal, false,
      scale.value_or(1 / std::sqrt(double(width)))));
  return missing ? result.narrow(-1, 0, width) : result;
}

// torch's hook for a device's own kernel. It reads only the first result.
std::tuple<Tensor, Tensor, Tensor, Tensor, c10::SymInt, c10::SymInt, Tensor, Tensor, Tensor>
gpu_attention(const Tensor& query, const Tensor& key, const Tensor& value,
              const optional<Tensor>& mask, double dropout, bool is_causal, bool,
              optional<double> scale) {
  Tensor result = base().type == c10::kCUDA
                      ? cuda_flash(query, key, value, dropout, is_causal, scale)
                      : std::get<0>(at::_scaled_dot_product_attention_math_for_mps(
                            query, key, value, mask, dropout, is_causal, std::nullopt, scale));
  return {std::move(result), {}, {}, {}, 0, 0, {}, {}, {}};
}

}  // namespace

void register_attention() {
  at::native::_fused_sdp_choice_stub.set_privateuse1_dispatch_ptr(choose);
  if (base().type == c10::kCPU) return;
  override_composite({"aten::_scaled_dot_product_fused_attention_overrideable", ""},
                     unboxed<gpu_attention>);
}

}  // namespace mpsx
