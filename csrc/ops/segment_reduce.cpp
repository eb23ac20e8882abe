// segment_reduce and its backward.
#include <ATen/WrapDimUtils.h>
#include <ATen/native/ReductionType.h>
#include <ATen/ops/_segment_reduce_backward_ops.h>
#include <ATen/ops/segment_reduce_ops.h>

#include <limits>

#include "csrc/ops/native.h"
#include "csrc/runtime/tensors.h"

namespace mpsx {
namespace {

using at::Tensor;
using std::optional;

bool is_given(const optional<Tensor>& tensor) { return tensor && tensor->defined(); }

std::pair<SegmentOp, double> op_and_identity(std::string_view reduce) {
  using at::native::ReductionType;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  switch (at::native::get_reduction_enum(reduce)) {
    case ReductionType::MAX:
      return {SegmentOp::Max, -kInfinity};
    case ReductionType::MIN:
      return {SegmentOp::Min, kInfinity};
    case ReductionType::MEAN:
      return {SegmentOp::Mean, 0};
    case ReductionType::PROD:
      return {SegmentOp::Product, 1};
    default:
      return {SegmentOp::Sum, 0};
  }
}

// Rounded to the data's dtype, so that it compares with the elements as the result will show it.
double rounded_initial(const at::Scalar& initial, at::ScalarType type) {
  if (type == at::kHalf) return initial.toHalf();
  if (type == at::kBFloat16) return initial.toBFloat16();
  return type == at::kFloat ? initial.toFloat() : initial.toDouble();
}

// Checks all that the shapes can show. The engine checks the values of the bounds.
class Segments {
 public:
  Segments(const Tensor& data, std::string_view reduce, const optional<Tensor>& lengths,
           const optional<Tensor>& offsets, int64_t axis, const optional<at::Scalar>& initial)
      : axis_(at::maybe_wrap_dim(axis, data.dim())) {
    TORCH_CHECK(is_given(lengths) || is_given(offsets),
                "segment_reduce(): Either lengths or offsets must be defined.");
    std::tie(plan.op, plan.initial) = op_and_identity(reduce);
    plan.bounds_are_offsets = is_given(offsets);
    const Tensor& bounds = plan.bounds_are_offsets ? *offsets : *lengths;
    const char* name = plan.bounds_are_offsets ? "offsets" : "lengths";
    TORCH_CHECK(bounds.device() == data.device(),
                "segment_reduce(): Expected all tensors to be on the same device, but data is on ",
                data.device(), " and ", name, " is on ", bounds.device());
    TORCH_CHECK(bounds.dim() <= data.dim(), "segment_reduce(): ", name,
                " must not have more dimensions than data");
    TORCH_CHECK(axis_ == bounds.dim() - 1,
                "segment_reduce(): Expected axis to be the last dimension of ", name, " but got ",
                axis_, ".");
    TORCH_CHECK(bounds.sizes().slice(0, axis_) == data.sizes().slice(0, axis_),
                "segment_reduce(): the leading dimensions of ", name, " ", bounds.sizes(),
                " must match those of data ", data.sizes());
    plan.rows = data.size(axis_);
    plan.segments = bounds.size(axis_) - plan.bounds_are_offsets;
    TORCH_CHECK(plan.segments >= 0, "segment_reduce(): offsets must have at least one entry");
    require_dtype(data.scalar_type(), kReals, "segment_reduce");
    require_dtype(bounds.scalar_type(), just(DType::Int) | just(DType::Long), name);
    plan.has_initial = initial.has_value();
    if (initial) plan.initial = rounded_initial(*initial, data.scalar_type());
    bounds_ = bounds.contiguous();
    shape.assign(data.sizes().begin(), data.sizes().end());
    shape[axis_] = plan.segments;
  }

  void run(const Tensor& data, const Tensor& reduced) {
    plan.data = operand(data);
    plan.bounds = operand(bounds_);
    plan.reduced = operand(reduced);
    // The stride of a dimension of size 1 can be anything.
    plan.row_stride = plan.rows > 1 ? data.stride(axis_) : 1;
    for (int64_t d = axis_ - 1; d >= 0; --d) plan.batch.push({data.size(d), {data.stride(d)}});
    plan.batch.coalesce();
    for (int64_t d = data.dim() - 1, stride = 1; d > axis_; stride *= data.size(d--)) {
      plan.inner.push({data.size(d), {data.stride(d), stride}});
    }
    plan.inner.sort();
    plan.inner.coalesce();
    raise_if(engine().run(plan));
  }

  SegmentPlan plan;
  at::DimVector shape;  // Of the reduced tensor.

 private:
  const int64_t axis_;
  Tensor bounds_;
};

Tensor segment_reduce(const Tensor& data, std::string_view reduce, const optional<Tensor>& lengths,
                      const optional<Tensor>& indices, const optional<Tensor>& offsets,
                      int64_t axis, bool unsafe, const optional<at::Scalar>& initial) {
  TORCH_CHECK(!is_given(indices),
              "segment_reduce(): indices based reduction is not supported yet.");
  Segments segments(data, reduce, lengths, offsets, axis, initial);
  segments.plan.lengths_cover_rows = !unsafe && !segments.plan.bounds_are_offsets;
  segments.plan.may_report_late = unsafe;
  Tensor result = empty(segments.shape, {}, data.options());
  segments.run(data, result);
  return result;
}

// `output` is only checked: finding the extremes again comes free with counting their ties.
Tensor segment_reduce_backward(const Tensor& grad, const Tensor& output, const Tensor& data,
                               std::string_view reduce, const optional<Tensor>& lengths,
                               const optional<Tensor>& offsets, int64_t axis,
                               const optional<at::Scalar>& initial) {
  Segments segments(data, reduce, lengths, offsets, axis, initial);
  for (const Tensor* reduced : {&grad, &output}) {
    TORCH_CHECK(reduced->sizes() == at::IntArrayRef(segments.shape) &&
                    reduced->dtype() == data.dtype() && reduced->device() == data.device(),
                "segment_reduce(): Expected grad and output to be ", data.dtype(),
                " tensors of shape ", at::IntArrayRef(segments.shape), " on ", data.device(),
                ", but got ", reduced->dtype(), " ", reduced->sizes(), " on ", reduced->device());
  }
  Tensor result = empty(data.sizes(), {}, data.options());
  segments.plan.backward = segments.plan.may_report_late = true;
  segments.plan.data_grad = operand(result);
  // Strided data is laid out in the result itself, which saves a temporary.
  const bool reads_data = gradient_reads_data(segments.plan.op);
  if (reads_data && !data.is_contiguous()) result.copy_(data);
  segments.run(reads_data && data.is_contiguous() ? data : result, grad.contiguous());
  return result;
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  add_native<at::_ops::segment_reduce, segment_reduce>(m);
  add_native<at::_ops::_segment_reduce_backward, segment_reduce_backward>(m);
}

}  // namespace mpsx
