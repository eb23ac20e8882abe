// batch_norm picks cuDNN only for CUDA tensors. _batch_norm_with_update leaves that choice to the
// base, forward and backward.
#include <ATen/TensorSubclassLikeUtils.h>
#include <ATen/ops/_batch_norm_impl_index_native.h>
#include <ATen/ops/_batch_norm_with_update.h>

#include "csrc/delegate/overrides.h"

namespace mpsx {
namespace {

using at::Tensor;
using Optional = std::optional<Tensor>;

std::tuple<Tensor, Tensor, Tensor, Tensor, int64_t> batch_norm(
    const Tensor& input, const Optional& weight, const Optional& bias, const Optional& mean,
    const Optional& variance, bool training, double momentum, double eps, bool cudnn_enabled) {
  const auto fits = [&](const Optional& tensor) {
    return tensor && tensor->defined() && !at::isTensorSubclassLike(*tensor) &&
           tensor->is_contiguous() && tensor->numel() == input.size(1);
  };
  if (!training || !cudnn_enabled || at::isTensorSubclassLike(input) || input.dim() < 2 ||
      input.numel() == 0 || !input.is_contiguous(input.suggest_memory_format()) || eps < 0 ||
      !fits(weight) || !fits(bias) || !fits(mean) || !fits(variance)) {
    return at::native::_batch_norm_impl_index(input, weight, bias, mean, variance, training,
                                              momentum, eps, cudnn_enabled);
  }
  Tensor running_mean = *mean, running_variance = *variance;
  return std::tuple_cat(at::_batch_norm_with_update(input, weight, bias, running_mean,
                                                    running_variance, momentum, eps),
                        std::tuple<int64_t>(0));
}

}  // namespace

void register_batch_norm() {
  override_composite({"aten::_batch_norm_impl_index", ""}, unboxed<batch_norm>);
}

}  // namespace mpsx
