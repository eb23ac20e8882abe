// sum, nansum, argmin and argmax.
#include "csrc/ops/reduction.h"

namespace mpsx {
namespace {

using at::OptionalIntArrayRef;
using at::ScalarType;
using at::Tensor;
using std::optional;

ScalarType sum_type(const Tensor& input, optional<ScalarType> dtype, const Tensor& out) {
  if (dtype) return *dtype;
  if (out.defined()) return out.scalar_type();
  return at::isIntegralType(input.scalar_type(), true) ? at::kLong : input.scalar_type();
}

// `dtype=` means a cast of each element first. That is skipped where it would change nothing.
DType summand_dtype(DType input, DType result) {
  if (result == DType::ComplexHalf) return widened(result);
  const bool wraps_alike =
      contains(kExact, input) && contains(kExact, result) && result != DType::Bool;
  return wraps_alike || (widened(input) == result && input != DType::ComplexHalf) ? input : result;
}

template <bool SkipsNan>
Tensor add_up(const Tensor& out, const Tensor& input, OptionalIntArrayRef dims, bool keepdim,
              optional<ScalarType> dtype) {
  const ScalarType type = sum_type(input, dtype, out);
  const DType from = *native_dtype(input.scalar_type());
  const DType summand = summand_dtype(from, *native_dtype(type));
  const bool skips = SkipsNan && !contains(kExact, from);
  // NaN casts to the integer 0, but to True.
  if (skips && type == at::kBool) {
    return add_up<false>(out, input.ne(0).logical_and_(input.eq(input)), dims, keepdim, type);
  }
  const ReduceOp op = skips && !contains(kExact, summand) ? ReduceOp::NanSum : ReduceOp::Sum;
  return Reduction(input, dims, keepdim).run(op, summand, type, out);
}

template <ReduceOp Op>
Tensor find_extreme(const Tensor& out, const Tensor& input, optional<int64_t> dim, bool keepdim) {
  const char* name = Op == ReduceOp::ArgMin ? "argmin()" : "argmax()";
  TORCH_CHECK(!input.is_complex(), name, ": does not support complex input");
  TORCH_CHECK(input.scalar_type() != at::kBool, name, ": does not support bool input");
  const Reduction reduction(input, dim ? OptionalIntArrayRef(*dim) : std::nullopt, keepdim);
  if (input.numel() == 0) {
    TORCH_CHECK_INDEX(dim, name,
                      ": Expected reduction dim to be specified for input.numel() == 0.");
    TORCH_CHECK_INDEX(input.size(*dim) != 0, name, ": Expected reduction dim ",
                      at::maybe_wrap_dim(*dim, input.dim()), " to have non-zero size.");
  }
  return reduction.run(Op, require_dtype(input.scalar_type(), dtypes_of(Op), name), at::kLong, out);
}

Tensor sum_all(const Tensor& input, optional<ScalarType> dtype) {
  return add_up<false>({}, input, std::nullopt, false, dtype);
}

// The functional and out= forms of one of the functions above.
template <auto F, typename... Args>
struct Forms {
  static Tensor functional(const Tensor& input, Args... args) { return F({}, input, args...); }
  static Tensor& with_out(const Tensor& input, Args... args, Tensor& out) {
    F(out, input, args...);
    return out;
  }

  template <typename Functional, typename Out>
  static void add_to(torch::Library& m) {
    add_native<Functional, functional>(m);
    add_native<Out, with_out>(m);
  }
};

template <bool SkipsNan>
using SumForms = Forms<add_up<SkipsNan>, OptionalIntArrayRef, bool, optional<ScalarType>>;
template <ReduceOp Op>
using ArgForms = Forms<find_extreme<Op>, optional<int64_t>, bool>;

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  namespace op = at::_ops;
  add_native<op::sum, sum_all>(m);
  SumForms<false>::add_to<op::sum_dim_IntList, op::sum_IntList_out>(m);
  SumForms<true>::add_to<op::nansum, op::nansum_out>(m);
  ArgForms<ReduceOp::ArgMin>::add_to<op::argmin, op::argmin_out>(m);
  ArgForms<ReduceOp::ArgMax>::add_to<op::argmax, op::argmax_out>(m);
}

}  // namespace mpsx
