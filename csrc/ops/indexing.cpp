// gather, index_select, index, scatter_add, scatter_reduce, index_add and accumulating index_put.
#include <ATen/ExpandUtils.h>
#include <ATen/ops/_index_put_impl_ops.h>
#include <ATen/ops/scalar_tensor.h>

#include <limits>

#include "csrc/ops/native.h"
#include "csrc/runtime/tensors.h"

namespace mpsx {
namespace {

using at::Tensor;
using Indices = c10::List<std::optional<Tensor>>;
namespace op = at::_ops;

// How an index picks along one dimension of a table.
class Picking {
 public:
  enum Kind {
    kElements,  // The index has the table's rank, and picks one element each.
    kSlices,    // Its dimensions replace the table's, and each picks a whole slice.
  };

  Picking(Kind kind, const Tensor& table, int64_t dim, const Tensor& index,
          bool counts_from_end = false)
      : table_(table),
        index_(index),
        counts_from_end_(counts_from_end),
        dim_(dim < 0 ? dim + table.dim() : dim) {
    is_usual_ = index.defined() && 0 <= dim_ && dim_ < table.dim() && table.numel() > 0 &&
                index.numel() > 0 && table.is_privateuseone() && index.device() == table.device() &&
                (index.scalar_type() == at::kLong || index.scalar_type() == at::kInt) &&
                !index.is_neg() && (kind == kSlices || index.dim() == table.dim());
    for (int64_t d = 0; is_usual_ && d < table.dim(); ++d) {
      const int64_t stride = d == dim_ ? 0 : table.strides()[d];
      if (kind == kElements) {
        is_usual_ = d == dim_ || index.sizes()[d] <= table.sizes()[d];
        push(index.sizes()[d], index.strides()[d], stride);
      } else if (d != dim_) {
        push(table.sizes()[d], 0, stride);
      } else {
        for (int64_t i = 0; i < index.dim(); ++i) push(index.sizes()[i], index.strides()[i], 0);
      }
    }
  }

  // Of the dense tensor.
  at::IntArrayRef shape() const { return shape_; }

  // Undefined for a bad index too, which the base then explains.
  Tensor gather() const {
    if (!is_usual_) return {};
    Tensor result = empty(shape_, {}, table_.options());
    return run(IndexOp::Gather, result) ? result : Tensor();
  }

  bool can_scatter(const Tensor& source) const {
    return is_usual_ && is_one_of(kScatterDTypes, table_.scalar_type()) &&
           source.dtype() == table_.dtype() && source.device() == table_.device() &&
           table_.is_non_overlapping_and_dense() && !table_.is_alias_of(source) &&
           !table_.is_alias_of(index_);
  }

  // The dense tensor may be larger than `shape`. Returns false, with the table as it was, for a bad
  // index.
  bool run(IndexOp op, const Tensor& dense) const {
    IndexPlan plan = {op,
                      {operand(dense), operand(index_), operand(table_)},
                      table_.sizes()[dim_],
                      table_.strides()[dim_],
                      counts_from_end_};
    for (int64_t d = shape_.size() - 1; d >= 0; --d) {
      plan.dims.push({shape_[d], {dense.strides()[d], index_strides_[d], table_strides_[d]}});
    }
    plan.dims.coalesce();
    const Fault fault = engine().run(plan);
    if (fault != Fault::IndexOutside) raise_if(fault);
    return fault == Fault::None;
  }

 private:
  void push(int64_t size, int64_t index_stride, int64_t table_stride) {
    shape_.push_back(size);
    index_strides_.push_back(index_stride);
    table_strides_.push_back(table_stride);
  }

  const Tensor &table_, index_;
  const bool counts_from_end_;
  const int64_t dim_;
  bool is_usual_;
  at::DimVector shape_, index_strides_, table_strides_;
};

// The base would have written part of the table by the time it raised, so it gets a copy.
template <typename Op, typename... Args>
[[noreturn]] void explain_bad_index(const Tensor& table, const Args&... args) {
  delegated<Op>(table.clone(), args...);
  C10_THROW_ERROR(IndexError, describe(Fault::IndexOutside));
}

// For `x[:, index]` and the like. The index is undefined unless there is just one.
Picking by_only_index(const Tensor& table, const Indices& indices) {
  Tensor only;
  int64_t dim = 0, count = 0;
  for (size_t d = 0; d < indices.size(); ++d) {
    const std::optional<Tensor> index = indices.get(d);
    if (index && index->defined() && ++count == 1) std::tie(only, dim) = std::pair(*index, d);
  }
  const bool is_one = count == 1 && int64_t(indices.size()) <= table.dim();
  return {Picking::kSlices, table, dim, is_one ? only : Tensor(), true};
}

Tensor gather(const Tensor& table, int64_t dim, const Tensor& index, bool) {
  return Picking(Picking::kElements, table, dim, index).gather();
}

Tensor index_select(const Tensor& table, int64_t dim, const Tensor& index) {
  return index.dim() == 1 ? Picking(Picking::kSlices, table, dim, index).gather() : Tensor();
}

// The CPU lays its result out after a permuted table or index.
Tensor index(const Tensor& table, const Indices& indices) {
  for (const std::optional<Tensor> given : indices) {
    if (given && given->dim() > 1 && !given->is_contiguous()) return {};
  }
  return table.is_contiguous() || table.dim() == 1 ? by_only_index(table, indices).gather()
                                                   : Tensor();
}

bool covers(const Tensor& source, at::IntArrayRef shape) {
  return source.dim() == int64_t(shape.size()) &&
         std::equal(shape.begin(), shape.end(), source.sizes().begin(), std::less_equal<>());
}

Tensor scatter_add_(const Tensor& table, int64_t dim, const Tensor& index, const Tensor& source) {
  const Picking picking(Picking::kElements, table, dim, index);
  if (!picking.can_scatter(source) || !covers(source, picking.shape())) return {};
  if (!picking.run(IndexOp::Add, source))
    explain_bad_index<op::scatter_add_>(table, dim, index, source);
  return table;
}

at::Scalar identity_of(IndexOp op, at::ScalarType type) {
  if (op == IndexOp::Add) return 0;
  const bool is_min = op == IndexOp::Minimum;
  if (type == at::kInt) return is_min ? INT32_MAX : INT32_MIN;
  if (type == at::kLong) return is_min ? INT64_MAX : INT64_MIN;
  return (is_min ? 1 : -1) * std::numeric_limits<double>::infinity();
}

Tensor scatter_reduce_(const Tensor& table, int64_t dim, const Tensor& index, const Tensor& source,
                       std::string_view reduce, bool include_self) {
  const Picking picking(Picking::kElements, table, dim, index);
  if (!picking.can_scatter(source) || !covers(source, picking.shape())) return {};
  if (reduce != "sum" && reduce != "amin" && reduce != "amax") return {};
  const IndexOp op = reduce == "sum"    ? IndexOp::Add
                     : reduce == "amin" ? IndexOp::Minimum
                                        : IndexOp::Maximum;
  const auto clear = [&] {
    const Tensor identity =
        at::scalar_tensor(identity_of(op, table.scalar_type()), table.options());
    return picking.run(IndexOp::Copy, identity.expand(picking.shape()));
  };
  if (!(include_self || clear()) || !picking.run(op, source)) {
    explain_bad_index<op::scatter_reduce__two>(table, dim, index, source, reduce, include_self);
  }
  return table;
}

Tensor index_add_(const Tensor& table, int64_t dim, const Tensor& index, const Tensor& source,
                  const at::Scalar& alpha) {
  const Picking picking(Picking::kSlices, table, dim, index);
  if (!picking.can_scatter(source) || index.dim() != 1 || source.sizes() != picking.shape() ||
      !alpha.isIntegral(false) || !alpha.equal(1)) {
    return {};
  }
  if (!picking.run(IndexOp::Add, source))
    explain_bad_index<op::index_add_>(table, dim, index, source, alpha);
  return table;
}

Tensor index_put_(Tensor& table, const Indices& indices, const Tensor& values, bool accumulate,
                  bool unsafe) {
  const Picking picking = by_only_index(table, indices);
  if (!accumulate || !picking.can_scatter(values) ||
      !at::is_expandable_to(values.sizes(), picking.shape()))
    return {};
  if (!picking.run(IndexOp::Add, values.expand(picking.shape()))) {
    explain_bad_index<op::_index_put_impl_>(table, indices, values, accumulate, unsafe);
  }
  return table;
}

// The functional form of an in-place operator.
template <auto InPlace, typename... Args>
Tensor on_a_copy(const Tensor& table, Args... args) {
  if (!table.is_privateuseone() || !is_one_of(kScatterDTypes, table.scalar_type())) return {};
  return InPlace(table.clone(at::MemoryFormat::Contiguous), args...);
}

template <typename Op, auto Kernel>
constexpr auto add = add_faster<Speedup::Indexing, Op, Kernel>;

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  using T = const Tensor&;
  add<op::gather, gather>(m);
  add<op::index_select, index_select>(m);
  add<op::index_Tensor, index>(m);
  add<op::scatter_add_, scatter_add_>(m);
  add<op::scatter_add, on_a_copy<scatter_add_, int64_t, T, T>>(m);
  add<op::scatter_reduce__two, scatter_reduce_>(m);
  add<op::scatter_reduce_two, on_a_copy<scatter_reduce_, int64_t, T, T, std::string_view, bool>>(m);
  add<op::index_add_, index_add_>(m);
  add<op::index_add, on_a_copy<index_add_, int64_t, T, T, const at::Scalar&>>(m);
  add<op::_index_put_impl_, index_put_>(m);
}

}  // namespace mpsx
