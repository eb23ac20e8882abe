#include "csrc/ops/elementwise.h"

#include <ATen/EmptyTensor.h>
#include <ATen/ExpandUtils.h>
#include <ATen/TensorIterator.h>
#include <ATen/native/Resize.h>
#include <ATen/ops/result_type_native.h>
#include <torch/version.h>

#include "csrc/runtime/tensors.h"

// Named tensors left torch in 2.13.
#if TORCH_VERSION_MAJOR == 2 && TORCH_VERSION_MINOR < 13
#define MPSX_IF_NAMES(...) , __VA_ARGS__
#else
#define MPSX_IF_NAMES(...)
#endif

namespace mpsx {
namespace {

using at::Tensor;
using Inputs = c10::ArrayRef<const Tensor*>;

// The CPU casts an input before it lays out the result. That gives an expanded input a say in the
// layout which it otherwise lacks.
bool is_laid_out_anew(const Tensor& input, at::ScalarType common) {
  return input.scalar_type() != common && input.dim() > 1 && !input.is_non_overlapping_and_dense();
}

at::DimVector strides_after_casts(Inputs inputs, at::ScalarType common) {
  at::TensorIteratorConfig config;
  config.add_owned_output(Tensor());
  for (const Tensor* input : inputs) {
    const std::vector<int64_t> strides =
        is_laid_out_anew(*input, common) ? at::infer_dense_strides(input->sizes(), input->strides())
                                         : input->strides().vec();
    config.add_owned_input(at::detail::empty_strided_meta(input->sizes(), strides, at::kByte));
  }
  return at::DimVector(config.build().output().strides());
}

// TensorIterator checks, promotes and lays out the result. It copies nothing, as it would for CPU
// tensors of mixed dtypes, and its data pointers are not used.
class Resolver final : public at::TensorIteratorBase {
 public:
  Resolver(Tensor& out, Inputs inputs, Elementwise::Result result) : out_(out) {
    at::TensorIteratorConfig config;
    config.allow_cpu_scalars(true);
    if (result == Elementwise::kMasked) {
      // A mask promotes nothing, but it has the first say in the layout.
      const at::ScalarType dtype = at::native::result_type(*inputs[0], *inputs[1]);
      config.check_all_same_dtype(false).declare_static_dtype(dtype).add_output(out);
      config.add_const_input(*inputs[2]).add_const_input(*inputs[0]).add_const_input(*inputs[1]);
      build(config);
      common_dtype_ = dtype;
      return;
    }
    config.promote_inputs_to_common_dtype(true);
    if (result == Elementwise::kBool && !out.defined()) {
      config.declare_static_dtype(at::kBool);
    } else if (result != Elementwise::kBool) {
      config.cast_common_dtype_to_outputs(true).enforce_safe_casting_to_output(true);
    }
    config.promote_integer_inputs_to_float(result == Elementwise::kReal).add_output(out);
    for (const Tensor* input : inputs) config.add_const_input(*input);
    build(config);
    const auto is_anew = [&](const Tensor* input) {
      return is_laid_out_anew(*input, common_dtype());
    };
    if (is_fresh_ && std::any_of(inputs.begin(), inputs.end(), is_anew)) {
      out.unsafeGetTensorImpl()->set_sizes_and_strides(at::DimVector(out.sizes()),
                                                       strides_after_casts(inputs, common_dtype()));
    }
  }

  const Tensor& maybe_get_output(int64_t) override { return out_; }

  void set_output_raw_strided(int64_t index, at::IntArrayRef sizes, at::IntArrayRef strides,
                              at::TensorOptions options
                                  MPSX_IF_NAMES(at::DimnameList names)) override {
    is_fresh_ = !out_.defined() || at::native::resize_output(out_, sizes);
    if (!out_.defined()) {
      out_ = empty(sizes, strides, options);
    } else if (is_fresh_ && !strides.empty()) {
      out_.as_strided_(sizes, strides);
    } else if (const auto format = options.memory_format_opt(); is_fresh_ && format) {
      out_.unsafeGetTensorImpl()->empty_tensor_restride(*format);
    }
    TensorIteratorBase::set_output_raw_strided(index, sizes, strides, options MPSX_IF_NAMES(names));
  }

 private:
  Tensor& out_;
  bool is_fresh_ = false;
};

}  // namespace

Elementwise::Elementwise(const Tensor& out, std::initializer_list<const Tensor*> inputs,
                         Result result)
    : inputs_(inputs), out_(out), has_out_(out.defined()) {
  if (!set_up_simply(result)) common_ = Resolver(out_, inputs_, result).common_dtype();
}

// Most calls have alike, contiguous operands and perhaps a Python number, and are not in place or
// are so on the first. TensorIterator would take longer over them than the kernel does.
bool Elementwise::set_up_simply(Result result) {
  const Tensor& first = *inputs_[0];
  common_ = first.scalar_type();
  if (!first.is_privateuseone() || !first.is_contiguous() || (has_out_ && !out_.is_same(first)) ||
      (result == kReal && is_exact())) {
    return false;
  }
  for (const Tensor* input : Inputs(inputs_).slice(1)) {
    const bool is_simple =
        input->unsafeGetTensorImpl()->is_wrapped_number()
            ? c10::canCast(input->scalar_type(), common_)
            : (input->scalar_type() == common_ || (result == kMasked && input == inputs_.back())) &&
                  input->device() == first.device() && input->sizes() == first.sizes() &&
                  input->is_contiguous() &&
                  !(has_out_ && input->is_alias_of(first) && !input->is_same(first));
    if (!is_simple) return false;
  }
  if (!has_out_)
    out_ = empty(first.sizes(), {}, first.options().dtype(result == kBool ? at::kBool : common_));
  return true;
}

Tensor Elementwise::run(const char* name, ElementwiseOp op, Immediate alpha) {
  ElementwisePlan plan;
  plan.op = op;
  plan.dtype = require_dtype(common_, dtypes_of(op), name);
  if (out_.numel() == 0) return std::move(out_);
  plan.preserves_output = has_out_;
  lay_out(plan, out_, inputs_);
  if (const int next = inputs_.size() + 1; next <= inputs_of(op)) {
    plan.operands[next] = {alpha.bytes, 0, sizeof(alpha), widened(plan.dtype), true};
    plan.is_wide[next] = true;
  }
  raise_if(engine().run(plan));
  return std::move(out_);
}

bool is_plain_for(const Tensor& tensor, const at::Scalar& number) {
  if (!is_one_of(kCommon, tensor.scalar_type()) ||
      !c10::canCast(number.type(), tensor.scalar_type()))
    return false;
  const double value = number.toDouble(), size = std::abs(value);
  switch (tensor.scalar_type()) {
    case at::kByte:
      return 0 <= value && value <= UINT8_MAX;
    case at::kInt:
      return size <= INT32_MAX;
    case at::kLong:
      return number.type() != at::kUInt64;
    default:
      return size <= (tensor.scalar_type() == at::kHalf ? 65504 : 3e38) || std::isinf(size);
  }
}

void lay_out(ElementwisePlan& plan, const Tensor& out, Inputs inputs) {
  plan.operands[ElementwisePlan::kOut] = operand(out);
  const int count = inputs.size();
  for (int k = 1; k <= count; ++k) {
    plan.operands[k] = operand(*inputs[k - 1]);
    // A comparison with 0.1 is with the half that is nearest to it.
    plan.is_wide[k] = inputs[k - 1]->dim() == 0 && plan.operands[k].dtype != plan.dtype &&
                      (is_arithmetic(plan.op) || widened(plan.dtype) == plan.dtype);
  }
  for (int64_t back = 1; back <= out.dim(); ++back) {
    Dim<ElementwisePlan::kOperands> dim = {out.sizes().end()[-back], {out.strides().end()[-back]}};
    for (int k = 1; k <= count; ++k) {
      const Tensor& input = *inputs[k - 1];
      const bool spans = back <= input.dim() && input.sizes().end()[-back] != 1;
      dim.stride[k] = spans ? input.strides().end()[-back] : 0;
    }
    plan.dims.push(dim);
  }
  plan.dims.sort();
  plan.dims.coalesce();
}

}  // namespace mpsx
