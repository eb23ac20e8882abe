#include "csrc/ops/reduction.h"

#include <ATen/MemoryOverlap.h>
#include <ATen/native/Resize.h>

#include "csrc/runtime/tensors.h"

namespace mpsx {

using at::OptionalIntArrayRef;
using at::ScalarType;
using at::Tensor;

Reduction::Reduction(const Tensor& input, OptionalIntArrayRef dims, bool keepdim)
    : input_(input), keepdim_(keepdim), all_(!dims || dims->empty()) {
  if (!all_) mask_ = at::dim_list_to_bitset(dims, input.dim());
  for (int64_t d = 0; d < input.dim(); ++d) {
    if (!reduces(d) || keepdim) shape_.push_back(reduces(d) ? 1 : input.sizes()[d]);
  }
}

Tensor Reduction::run(ReduceOp op, DType dtype, ScalarType result_type, const Tensor& out) const {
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

void Reduction::launch(ReduceOp op, DType dtype, const Tensor& out) const {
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

}  // namespace mpsx
