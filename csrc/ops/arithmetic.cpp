// add, sub, mul, div, floor_divide, remainder and fmod. Their Scalar overloads are composites that
// arrive here with a 0-dim CPU tensor.
#include <ATen/ScalarOps.h>
#include <ATen/native/BinaryOps.h>
#include <ATen/ops/rsub_ops.h>

#include "csrc/ops/elementwise.h"

namespace mpsx {
namespace {

using at::Scalar;
using at::Tensor;
using Mode = std::optional<std::string_view>;

// The functions below take an undefined `out` to make a new one.

Tensor add_scaled(Elementwise& call, const char* name, const Scalar& alpha) {
  const ElementwiseOp op = at::isFloatingType(call.common_dtype()) ? ElementwiseOp::AddScaledReal
                                                                   : ElementwiseOp::AddScaled;
  require_dtype(call.common_dtype(), dtypes_of(op), name);
  return call.run(name, op, immediate(alpha, call.common_dtype()));
}

bool is_one(const Scalar& alpha) { return !alpha.isBoolean() && alpha.equal(1); }

Tensor add(const Tensor& out, const Tensor& a, const Tensor& b, const Scalar& alpha) {
  Elementwise call(out, {&a, &b});
  at::native::alpha_check(call.result_dtype(), alpha);
  return is_one(alpha) ? call.run("add", ElementwiseOp::Add) : add_scaled(call, "add", alpha);
}

Tensor sub(const Tensor& out, const Tensor& a, const Tensor& b, const Scalar& alpha) {
  at::native::sub_check(a, b);
  Elementwise call(out, {&a, &b});
  at::native::alpha_check(call.result_dtype(), alpha);
  return is_one(alpha) ? call.run("sub", ElementwiseOp::Subtract) : add_scaled(call, "sub", -alpha);
}

Tensor mul(const Tensor& out, const Tensor& a, const Tensor& b) {
  return Elementwise(out, {&a, &b}).run("mul", ElementwiseOp::Multiply);
}

Tensor true_divide(const Tensor& out, const Tensor& a, const Tensor& b) {
  return Elementwise(out, {&a, &b}, Elementwise::kReal).run("div", ElementwiseOp::Divide);
}

Tensor divide(const Tensor& out, const Tensor& a, const Tensor& b, const char* name,
              ElementwiseOp real, ElementwiseOp integer) {
  Elementwise call(out, {&a, &b});
  return call.run(name, call.is_exact() ? integer : real);
}

Tensor floor_divide(const Tensor& out, const Tensor& a, const Tensor& b) {
  return divide(out, a, b, "div_floor", ElementwiseOp::FloorDivide,
                ElementwiseOp::IntegerFloorDivide);
}

Tensor remainder(const Tensor& out, const Tensor& a, const Tensor& b) {
  return divide(out, a, b, "remainder", ElementwiseOp::Remainder, ElementwiseOp::IntegerRemainder);
}

Tensor fmod(const Tensor& out, const Tensor& a, const Tensor& b) {
  return divide(out, a, b, "fmod", ElementwiseOp::Fmod, ElementwiseOp::IntegerFmod);
}

Tensor rounded_divide(const Tensor& out, const Tensor& a, const Tensor& b, Mode mode) {
  if (!mode) return true_divide(out, a, b);
  if (mode == "floor") return floor_divide(out, a, b);
  TORCH_CHECK(mode == "trunc",
              "div expected rounding_mode to be one of None, 'trunc', or 'floor' but found '",
              *mode, "'");
  return divide(out, a, b, "div_trunc", ElementwiseOp::TruncDivide,
                ElementwiseOp::IntegerTruncDivide);
}

Tensor rsub(const Tensor& a, const Tensor& b, const Scalar& alpha) { return sub({}, b, a, alpha); }

Tensor scalar_remainder(const Scalar& a, const Tensor& b) {
  return remainder({}, at::native::wrapped_scalar_tensor(a), b);
}

// The functional, in-place and out= forms of one of the functions above.
template <auto F, typename... Extra>
struct Forms {
  static Tensor functional(const Tensor& a, const Tensor& b, Extra... extra) {
    return F({}, a, b, extra...);
  }
  static Tensor& in_place(Tensor& a, const Tensor& b, Extra... extra) {
    F(a, a, b, extra...);
    return a;
  }
  static Tensor& with_out(const Tensor& a, const Tensor& b, Extra... extra, Tensor& out) {
    F(out, a, b, extra...);
    return out;
  }

  template <typename Functional, typename InPlace, typename Out>
  static void add_to(torch::Library& m) {
    add_native<Functional, functional>(m);
    add_native<InPlace, in_place>(m);
    add_native<Out, with_out>(m);
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  namespace op = at::_ops;
  Forms<add, const Scalar&>::add_to<op::add_Tensor, op::add__Tensor, op::add_out>(m);
  Forms<sub, const Scalar&>::add_to<op::sub_Tensor, op::sub__Tensor, op::sub_out>(m);
  Forms<mul>::add_to<op::mul_Tensor, op::mul__Tensor, op::mul_out>(m);
  Forms<true_divide>::add_to<op::div_Tensor, op::div__Tensor, op::div_out>(m);
  Forms<rounded_divide, Mode>::add_to<op::div_Tensor_mode, op::div__Tensor_mode, op::div_out_mode>(
      m);
  Forms<floor_divide>::add_to<op::floor_divide, op::floor_divide__Tensor, op::floor_divide_out>(m);
  Forms<remainder>::add_to<op::remainder_Tensor, op::remainder__Tensor, op::remainder_Tensor_out>(
      m);
  Forms<fmod>::add_to<op::fmod_Tensor, op::fmod__Tensor, op::fmod_Tensor_out>(m);
  add_native<op::rsub_Tensor, rsub>(m);
  add_native<op::remainder_Scalar_Tensor, scalar_remainder>(m);
}

}  // namespace mpsx
