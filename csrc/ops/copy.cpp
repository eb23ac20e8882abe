// copy_, which is behind casts and `contiguous`, and fill_ and zero_.
#include <ATen/ExpandUtils.h>
#include <ATen/MemoryOverlap.h>

#include "csrc/ops/elementwise.h"

namespace mpsx {
namespace {

using at::Tensor;

// copy_ gets these views as they are.
bool is_plain(const Tensor& tensor) {
  return tensor.is_privateuseone() && tensor.layout() == at::kStrided && !tensor.is_nested() &&
         !tensor.is_conj() && !tensor.is_neg() && !tensor._is_zerotensor();
}

void move_bits(ElementwisePlan& plan) {
  plan.dtype = plan.operands[0].dtype = plan.operands[1].dtype = bits_of(plan.dtype);
}

Tensor copy_(Tensor& to, const Tensor& from, bool) {
  if (!is_plain(to) || !is_plain(from) || to.device() != from.device() || to.numel() == 0 ||
      to.is_alias_of(from) || at::has_internal_overlap(to) == at::MemOverlap::Yes ||
      !at::is_expandable_to(from.sizes(), to.sizes())) {
    return {};
  }
  // What a real that no integer holds casts to is up to the base.
  const bool is_cast = to.scalar_type() != from.scalar_type();
  const bool truncates = from.is_floating_point() && at::isIntegralType(to.scalar_type(), false);
  if (is_cast ? truncates || !is_one_of(kCommon, to.scalar_type()) || from.is_complex()
              : to.itemsize() > 8) {
    return {};
  }
  ElementwisePlan plan;
  plan.op = ElementwiseOp::Copy;
  plan.dtype = *native_dtype(to.scalar_type());
  lay_out(plan, to, &from);
  if (!is_cast) move_bits(plan);
  raise_if(engine().run(plan));
  return to;
}

Tensor fill_(Tensor& self, const at::Scalar& value) {
  if (!is_plain_for(self, value) || !is_plain(self) || self.numel() == 0) {
    return {};
  }
  ElementwisePlan plan;
  plan.op = ElementwiseOp::Copy;
  plan.dtype = *native_dtype(self.scalar_type());
  lay_out(plan, self, {});
  Immediate number = immediate(value, self.scalar_type());
  plan.operands[1] = {number.bytes, 0, sizeof(number), widened(plan.dtype), true};
  plan.is_wide[1] = true;
  raise_if(engine().run(plan));
  return self;
}

Tensor zero_(Tensor& self) { return mpsx::fill_(self, false); }

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  add_faster<Speedup::Elementwise, at::_ops::copy_, copy_>(m);
  add_faster<Speedup::Elementwise, at::_ops::fill__Scalar, fill_>(m);
  add_faster<Speedup::Elementwise, at::_ops::zero_, zero_>(m);
}

}  // namespace mpsx
