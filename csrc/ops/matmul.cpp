// mm, bmm, and addmm with a row of biases, in float32.
#include <ATen/Context.h>

#include "csrc/ops/native.h"
#include "csrc/runtime/tensors.h"

namespace mpsx {
namespace {

using at::Tensor;

// Thinner products are bound by memory or by packing, and gain nothing. These were set with the
// `matmul` family of `bench`.
constexpr int64_t kMinRows = 12, kMinColumns = 12, kMinDepth = 4;

MatmulPlan::Matrix matrix(const Tensor& tensor) {
  return {operand(tensor), tensor.dim() == 3 ? tensor.stride(0) : 0, tensor.stride(-2),
          tensor.stride(-1)};
}

bool is_float_with(const Tensor& tensor, const Tensor& other, int64_t rank) {
  return tensor.scalar_type() == at::kFloat && tensor.device() == other.device() &&
         tensor.dim() == rank && !tensor.is_neg();
}

Tensor multiply(int64_t rank, const Tensor& left, const Tensor& right, const Tensor& bias = {}) {
  if (!is_float_with(left, right, rank) || !is_float_with(right, left, rank) || left.numel() == 0 ||
      left.size(-1) != right.size(-2) || (rank == 3 && left.size(0) != right.size(0))) {
    return {};
  }
  MatmulPlan plan = {rank == 3 ? left.size(0) : 1, left.size(-2), left.size(-1), right.size(-1)};
  // A user who allows less precision gets the base's bfloat16 kernels.
  const auto precision =
      at::globalContext().float32Precision(at::Float32Backend::MKLDNN, at::Float32Op::MATMUL);
  if (plan.rows < kMinRows || plan.columns < kMinColumns || plan.depth < kMinDepth ||
      precision == at::Float32Precision::BF16) {
    return {};
  }
  if (bias.defined()) {
    if (!is_float_with(bias, left, 1) || bias.size(0) != plan.columns || !bias.is_contiguous())
      return {};
    plan.bias = operand(bias);
  }
  at::DimVector shape(left.sizes());
  shape.back() = plan.columns;
  Tensor result = empty(shape, {}, left.options());
  plan.left = matrix(left);
  plan.right = matrix(right);
  plan.out = operand(result);
  engine().run(plan);
  return result;
}

Tensor mm(const Tensor& left, const Tensor& right) { return multiply(2, left, right); }
Tensor bmm(const Tensor& left, const Tensor& right) { return multiply(3, left, right); }

Tensor addmm(const Tensor& bias, const Tensor& left, const Tensor& right, const at::Scalar& beta,
             const at::Scalar& alpha) {
  return beta.equal(1) && alpha.equal(1) ? multiply(2, left, right, bias) : Tensor();
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  add_faster<Speedup::Matmul, at::_ops::mm, mm>(m);
  add_faster<Speedup::Matmul, at::_ops::bmm, bmm>(m);
  add_faster<Speedup::Matmul, at::_ops::addmm, addmm>(m);
}

}  // namespace mpsx
