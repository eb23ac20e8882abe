// mean, var, std, amin, amax, min, max, any, all and count_nonzero.
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/ops/count_nonzero_ops.h>

#include "csrc/ops/elementwise.h"
#include "csrc/ops/reduction.h"
#include "csrc/runtime/tensors.h"

namespace mpsx {
namespace {

using at::OptionalIntArrayRef;
using at::ScalarType;
using at::Tensor;
using std::nullopt;
using std::optional;
using Pair = std::tuple<Tensor, Tensor>;

Tensor reduce(ReduceOp op, const Tensor& input, OptionalIntArrayRef dims, bool keepdim,
              ScalarType result) {
  if (input.numel() == 0 || !is_one_of(dtypes_of(op) & kCommon, input.scalar_type())) return {};
  return Reduction(input, dims, keepdim).run(op, *native_dtype(input.scalar_type()), result);
}

// Rounds only once, on the way into the result.
Tensor divided(const Tensor& total, double count, ScalarType type) {
  const Tensor result =
      total.scalar_type() == type ? total : empty(total.sizes(), {}, total.options().dtype(type));
  return Elementwise(result, {&total})
      .try_run(ElementwiseOp::Divide, immediate(count, total.scalar_type()));
}

Tensor mean(const Tensor& input, OptionalIntArrayRef dims, bool keepdim,
            optional<ScalarType> dtype) {
  const ScalarType type = input.scalar_type();
  if (dtype.value_or(type) != type || !is_one_of(kReals, type)) return {};
  const Tensor sum =
      reduce(ReduceOp::Sum, input, dims, keepdim, type == at::kDouble ? type : at::kFloat);
  return sum.defined() ? divided(sum, input.numel() / sum.numel(), type) : sum;
}

template <bool TakesRoot>
Tensor spread(const Tensor& input, OptionalIntArrayRef dims, const optional<at::Scalar>& correction,
              bool keepdim) {
  if (input.numel() == 0 || !is_one_of(kReals, input.scalar_type())) return {};
  const Tensor squares =
      Reduction(input, dims, keepdim).run(ReduceOp::Deviation, DType::Double, at::kDouble);
  const double freedom = input.numel() / squares.numel() - correction.value_or(1).toDouble();
  if (!(freedom > 0)) return {};
  if (!TakesRoot) return divided(squares, freedom, input.scalar_type());
  const at::AutoDispatchBelowADInplaceOrView below;
  return divided(squares, freedom, at::kDouble).sqrt_().to(input.scalar_type());
}

template <ReduceOp Op>
Tensor extreme(const Tensor& input, at::IntArrayRef dims, bool keepdim) {
  return reduce(Op, input, dims, keepdim, input.scalar_type());
}

template <ReduceOp Op>
Tensor extreme_of_all(const Tensor& input) {
  return extreme<Op>(input, {}, false);
}

template <ReduceOp Op>
Pair extreme_and_index(const Tensor& input, int64_t dim, bool keepdim) {
  if (input.dim() == 0) return {};
  const Tensor indices = reduce(Op, input, dim, true, at::kLong);
  if (!indices.defined()) return {};
  const at::AutoDispatchBelowADInplaceOrView below;
  const Tensor values = input.gather(dim, indices);
  return keepdim ? Pair(values, indices) : Pair(values.squeeze_(dim), indices.squeeze_(dim));
}

// Of uint8 these give uint8, which a count does not cast to.
template <ReduceOp Op>
Tensor holds(const Tensor& input, OptionalIntArrayRef dims, bool keepdim) {
  if (input.scalar_type() == at::kByte || (dims && dims->empty())) return {};
  return reduce(Op, input, dims, keepdim, at::kBool);
}

template <ReduceOp Op>
Tensor holds_along(const Tensor& input, int64_t dim, bool keepdim) {
  return holds<Op>(input, dim, keepdim);
}

template <ReduceOp Op>
Tensor holds_overall(const Tensor& input) {
  return holds<Op>(input, nullopt, false);
}

Tensor count_nonzero(const Tensor& input, at::IntArrayRef dims) {
  return reduce(ReduceOp::CountNonzero, input, dims, false, at::kLong);
}

template <typename Op, auto Kernel>
constexpr auto add = add_faster<Speedup::Reductions, Op, Kernel>;

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  namespace op = at::_ops;
  using enum ReduceOp;
  add<op::mean_dim, mean>(m);
  add<op::var_correction, spread<false>>(m);
  add<op::std_correction, spread<true>>(m);
  add<op::amin, extreme<Min>>(m);
  add<op::amax, extreme<Max>>(m);
  add<op::min, extreme_of_all<Min>>(m);
  add<op::max, extreme_of_all<Max>>(m);
  add<op::min_dim, extreme_and_index<ArgMin>>(m);
  add<op::max_dim, extreme_and_index<ArgMax>>(m);
  add<op::all, holds_overall<All>>(m);
  add<op::all_dim, holds_along<All>>(m);
  add<op::all_dims, holds<All>>(m);
  add<op::any, holds_overall<CountNonzero>>(m);
  add<op::any_dim, holds_along<CountNonzero>>(m);
  add<op::any_dims, holds<CountNonzero>>(m);
  add<op::count_nonzero_dim_IntList, count_nonzero>(m);
}

}  // namespace mpsx
