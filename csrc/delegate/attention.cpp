// scaled_dot_product_attention asks the device which kernel to use, and without an answer takes
// the slow one that materialises the scores.
#include <ATen/native/transformers/attention.h>
#include <ATen/ops/_fused_sdp_choice.h>

namespace at::native {
namespace {

// The operator is delegated, so this is the base's choice.
int64_t ask_base(const Tensor& query, const Tensor& key, const Tensor& value,
                 const std::optional<Tensor>& mask, double dropout, bool is_causal,
                 std::optional<double> scale, bool enable_gqa) {
  return at::_ops::_fused_sdp_choice::redispatch(DispatchKeySet(DispatchKey::PrivateUse1), query,
                                                 key, value, mask, dropout, is_causal, scale,
                                                 enable_gqa);
}

}  // namespace

REGISTER_PRIVATEUSE1_DISPATCH(_fused_sdp_choice_stub, &ask_base)

}  // namespace at::native
