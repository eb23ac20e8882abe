// sum, nansum, argmin and argmax.
#include <ATen/MemoryOverlap.h>
#include <ATen/WrapDimUtilsMulti.h>
#include <ATen/native/Resize.h>

#include "csrc/ops/native.h"
#include "csrc/runtime/tensors.h"

namespace mpsx {
namespace {

using at::OptionalIntArrayRef;
using at::ScalarType;
using at::Tensor;
using std::optional;

// One reduction, from its dimensions to its result.
class Reduction {
 public:
  Reduction(const Tensor& input, OptionalIntArrayRef dims, bool keepdim)
      : input_(input), keepdim_(keepdim), all_(!dims || dims->empty()) {
    if (!all_) mask_ = at::dim_list_to_bitset(dims, input.dim());
    for (int64_t d = 0; d < input.dim(); ++d) {
      if (!reduces(d) || keepdim) shape_.push_back(reduces(d) ? 1 : input.sizes()[d]);
    }
  }

  // Takes an undefined `out` to make a new one.
  Tensor run(ReduceOp op, DType dtype, ScalarType result_type, const Tensor& out) const {
    if (!out.defined()) {
      Tensor result = empty(shape_, {}, input_.options().dtype(result_type));
      launch(op, dtype, result);
      return result;
    }
    TORCH_CHECK(out.scalar_type() == result_type, "Expected out tensor to have dtype ",
                c10::scalarTypeToTypeMeta(result_type), ", but got ", out.dtype(), " instead");
    TORCH_CHECK(out.device() == input_.device(),
                "Expected all tensors to be on the same device, but the input is on ",
                input_.device(), " and out is on ", out.device());
    // Results must not overwrite elements that are still to be read.
    const Tensor aside = out.is_alias_of(input_) ? run(op, dtype, result_type, {}) : Tensor();
    at::native::resize_output(out, shape_);
    at::assert_no_internal_overlap(out);
    if (aside.defined()) return out.copy_(aside);
    launch(op, dtype, out);
    return out;
  }

 private:
  bool reduces(int64_t d) const { return all_ || mask_[d]; }

  void launch(ReduceOp op, DType dtype, const Tensor& out) const {
    if (out.numel() == 0) return;
    ReducePlan plan;
    plan.op = op;
    plan.dtype = dtype;
    plan.input = operand(input_);
    plan.output = operand(out);
    const bool is_empty = input_.numel() == 0;
    if (is_empty) plan.reduced.push({0});
    int64_t index_stride = gives_index(op);
    for (int64_t d = input_.dim() - 1, out_dim = out.dim(); d >= 0; --d) {
      const int64_t size = input_.sizes()[d], stride = is_empty ? 0 : input_.strides()[d];
      out_dim -= !reduces(d) || keepdim_;
      if (!reduces(d)) {
        plan.kept.push({size, {stride, out.strides()[out_dim]}});
      } else if (!is_empty) {
        plan.reduced.push({size, {stride, index_stride}});
        index_stride *= size;
      }
    }
    plan.collapse();
    engine().run(plan);
  }

  const Tensor& input_;
  const bool keepdim_, all_;
  std::bitset<at::dim_bitset_size> mask_;
  at::DimVector shape_;
};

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
