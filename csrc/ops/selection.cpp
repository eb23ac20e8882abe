// Comparisons, isnan, logical_not, where, masked_fill_, minimum, maximum, clamp, relu and its
// gradient, and squares.
#include <ATen/ExpandUtils.h>
#include <ATen/ScalarOps.h>
#include <ATen/ops/threshold_backward_ops.h>

#include "csrc/ops/elementwise.h"

namespace mpsx {
namespace {

using at::Scalar;
using at::Tensor;
using at::native::wrapped_scalar_tensor;
using enum ElementwiseOp;

template <ElementwiseOp Op, bool Swaps = false>
Tensor compare(const Tensor& a, const Tensor& b) {
  Elementwise call({}, {&a, &b}, Elementwise::kBool);
  if (Swaps) call.swap_inputs();
  return call.try_run(Op);
}

template <ElementwiseOp Op, bool Swaps = false>
Tensor compare_with_number(const Tensor& a, const Scalar& b) {
  return compare<Op, Swaps>(a, wrapped_scalar_tensor(b));
}

Tensor is_nan(const Tensor& x) { return compare<NotEqual>(x, x); }

Tensor invert(const Tensor& x) {
  return x.scalar_type() == at::kBool ? compare_with_number<Equal>(x, false) : Tensor();
}

Tensor logical_not(const Tensor& x, Tensor& out) {
  if (x.scalar_type() != at::kBool || out.scalar_type() != at::kBool || x.device() != out.device())
    return {};
  const Tensor no = wrapped_scalar_tensor(false);
  return Elementwise(out, {&x, &no}, Elementwise::kBool).try_run(Equal);
}

Tensor where(const Tensor& condition, const Tensor& yes, const Tensor& no) {
  // A cast of an expanded operand would change the CPU's layout of the result.
  const bool casts = yes.scalar_type() != no.scalar_type() && yes.dim() > 0 && no.dim() > 0;
  const int on_cpu = condition.is_cpu() + yes.is_cpu() + no.is_cpu();
  if (condition.scalar_type() != at::kBool || casts || on_cpu > 1) return {};
  return Elementwise({}, {&yes, &no, &condition}, Elementwise::kMasked).try_run(Where);
}

Tensor masked_fill_(Tensor& self, const Tensor& mask, const Scalar& value) {
  if (mask.scalar_type() != at::kBool || mask.device() != self.device() ||
      !is_plain_for(self, value) || !self.is_non_overlapping_and_dense() ||
      !at::is_expandable_to(mask.sizes(), self.sizes())) {
    return {};
  }
  const Tensor number = wrapped_scalar_tensor(value);
  return Elementwise(self, {&number, &self, &mask}, Elementwise::kMasked).try_run(Where);
}

template <ElementwiseOp Op>
Tensor pick(const Tensor& a, const Tensor& b) {
  return Elementwise({}, {&a, &b}).try_run(Op);
}

// Takes an undefined `out` to make a new one.
Tensor clamp_into(const Tensor& out, const Tensor& x, const std::optional<Scalar>& low,
                  const std::optional<Scalar>& high) {
  if ((!low && !high) || (low && !is_plain_for(x, *low)) || (high && !is_plain_for(x, *high)))
    return {};
  // A bound may be rounded after it is applied, since rounding keeps the order.
  const Immediate last = immediate(high ? *high : *low, x.scalar_type());
  if (!low || !high) return Elementwise(out, {&x}).try_run(low ? Maximum : Minimum, last);
  const Tensor first = wrapped_scalar_tensor(*low);
  return Elementwise(out, {&x, &first}).try_run(Clamp, last);
}

Tensor clamp(const Tensor& x, const std::optional<Scalar>& low, const std::optional<Scalar>& high) {
  return clamp_into({}, x, low, high);
}
Tensor clamp_(Tensor& x, const std::optional<Scalar>& low, const std::optional<Scalar>& high) {
  return clamp_into(x, x, low, high);
}
Tensor relu(const Tensor& x) { return clamp_into({}, x, 0, {}); }
Tensor relu_(Tensor& x) { return clamp_into(x, x, 0, {}); }

Tensor threshold_backward(const Tensor& grad, const Tensor& x, const Scalar& threshold) {
  if (grad.scalar_type() != x.scalar_type() || !is_plain_for(x, threshold)) return {};
  return Elementwise({}, {&x, &grad})
      .try_run(ThresholdGradient, immediate(threshold, x.scalar_type()));
}

Tensor power(const Tensor& x, const Scalar& exponent) {
  if (!is_one_of(kReals, x.scalar_type()) || exponent.isComplex() || exponent.toDouble() != 2)
    return {};
  return pick<Multiply>(x, x);
}

template <typename Op, auto Kernel>
constexpr auto add = add_faster<Speedup::Elementwise, Op, Kernel>;

template <typename WithTensor, typename WithNumber, ElementwiseOp Op, bool Swaps = false>
void add_comparison(torch::Library& m) {
  add<WithTensor, compare<Op, Swaps>>(m);
  add<WithNumber, compare_with_number<Op, Swaps>>(m);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  namespace op = at::_ops;
  add_comparison<op::eq_Tensor, op::eq_Scalar, Equal>(m);
  add_comparison<op::ne_Tensor, op::ne_Scalar, NotEqual>(m);
  add_comparison<op::lt_Tensor, op::lt_Scalar, Less>(m);
  add_comparison<op::le_Tensor, op::le_Scalar, LessOrEqual>(m);
  add_comparison<op::gt_Tensor, op::gt_Scalar, Less, true>(m);
  add_comparison<op::ge_Tensor, op::ge_Scalar, LessOrEqual, true>(m);
  add<op::isnan, is_nan>(m);
  add<op::bitwise_not, invert>(m);
  add<op::logical_not_out, logical_not>(m);
  add<op::where_self, where>(m);
  add<op::masked_fill__Scalar, masked_fill_>(m);
  add<op::minimum, pick<Minimum>>(m);
  add<op::maximum, pick<Maximum>>(m);
  add<op::clamp, clamp>(m);
  add<op::clamp_, clamp_>(m);
  add<op::relu, relu>(m);
  add<op::relu_, relu_>(m);
  add<op::threshold_backward, threshold_backward>(m);
  add<op::pow_Tensor_Scalar, power>(m);
}

}  // namespace mpsx
