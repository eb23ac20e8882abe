// add, sub, mul, div, floor_divide, remainder and fmod. Their Scalar overloads are composites that
// arrive here with a 0-dim CPU tensor.
#include <ATen/ScalarOps.h>
#include <ATen/TensorIterator.h>
#include <ATen/native/BinaryOps.h>
#include <ATen/native/Resize.h>
#include <ATen/ops/rsub_ops.h>
#include <torch/version.h>

#include "csrc/ops/native.h"
#include "csrc/runtime/tensors.h"

namespace mpsx {
namespace {

using at::Scalar;
using at::Tensor;
using Mode = std::optional<std::string_view>;

// Named tensors left torch in 2.13.
#if TORCH_VERSION_MAJOR == 2 && TORCH_VERSION_MINOR < 13
#define MPSX_IF_NAMES(...) , __VA_ARGS__
#else
#define MPSX_IF_NAMES(...)
#endif

// TensorIterator checks, promotes and orders the dimensions. It copies nothing, as it would for
// CPU tensors of mixed dtypes, and its data pointers are not used.
class Elementwise final : public at::TensorIteratorBase {
 public:
  Elementwise(const Tensor& out, const Tensor& a, const Tensor& b, bool promotes_integers = false)
      : out_(out), has_out_(out.defined()) {
    promotes_integers ? build_borrowing_binary_float_op(out_, a, b)
                      : build_borrowing_binary_op(out_, a, b);
  }

  const Tensor& maybe_get_output(int64_t) override { return out_; }

  void set_output_raw_strided(int64_t index, at::IntArrayRef sizes, at::IntArrayRef strides,
                              at::TensorOptions options
                                  MPSX_IF_NAMES(at::DimnameList names)) override {
    if (!out_.defined()) {
      out_ = empty(sizes, strides, options);
    } else if (at::native::resize_output(out_, sizes)) {
      if (!strides.empty()) {
        out_.as_strided_(sizes, strides);
      } else if (const auto format = options.memory_format_opt()) {
        out_.unsafeGetTensorImpl()->empty_tensor_restride(*format);
      }
    }
    TensorIteratorBase::set_output_raw_strided(index, sizes, strides, options MPSX_IF_NAMES(names));
  }

  bool is_exact() const { return at::isIntegralType(common_dtype(), true); }

  Tensor run(const char* name, BinaryOp op, Immediate alpha = {}) {
    BinaryPlan plan;
    plan.op = op;
    plan.dtype = require_dtype(common_dtype(), dtypes_of(op), name);
    if (out_.numel() == 0) return std::move(out_);
    plan.alpha = alpha;
    plan.preserves_output = has_out_;
    for (int k = 0; k < 3; ++k) {
      plan.operands[k] = mpsx::operand(tensor_base(k));
      if (k != BinaryPlan::kOut && tensor_base(k).dim() == 0 &&
          plan.operands[k].dtype != plan.dtype) {
        plan.wide_input = k;
      }
    }
    for (int d = 0; d < ndim(); ++d) {
      Dim<3> dim = {shape()[d]};
      for (int k = 0; k < 3; ++k) {
        dim.stride[k] = strides(k)[d] >> __builtin_ctzll(size_of(plan.operands[k].dtype));
      }
      plan.dims.push(dim);
    }
    raise_if(engine().run(plan));
    return std::move(out_);
  }

 private:
  Tensor out_;
  const bool has_out_;
};

// The functions below take an undefined `out` to make a new one.

Tensor add_scaled(Elementwise& call, const char* name, const Scalar& alpha) {
  const BinaryOp op =
      at::isFloatingType(call.common_dtype()) ? BinaryOp::AddScaledReal : BinaryOp::AddScaled;
  require_dtype(call.common_dtype(), dtypes_of(op), name);
  return call.run(name, op, immediate(alpha, call.common_dtype()));
}

bool is_one(const Scalar& alpha) { return !alpha.isBoolean() && alpha.equal(1); }

Tensor add(const Tensor& out, const Tensor& a, const Tensor& b, const Scalar& alpha) {
  Elementwise call(out, a, b);
  at::native::alpha_check(call.dtype(), alpha);
  return is_one(alpha) ? call.run("add", BinaryOp::Add) : add_scaled(call, "add", alpha);
}

Tensor sub(const Tensor& out, const Tensor& a, const Tensor& b, const Scalar& alpha) {
  at::native::sub_check(a, b);
  Elementwise call(out, a, b);
  at::native::alpha_check(call.dtype(), alpha);
  return is_one(alpha) ? call.run("sub", BinaryOp::Subtract) : add_scaled(call, "sub", -alpha);
}

Tensor mul(const Tensor& out, const Tensor& a, const Tensor& b) {
  return Elementwise(out, a, b).run("mul", BinaryOp::Multiply);
}

Tensor true_divide(const Tensor& out, const Tensor& a, const Tensor& b) {
  return Elementwise(out, a, b, true).run("div", BinaryOp::Divide);
}

Tensor divide(const Tensor& out, const Tensor& a, const Tensor& b, const char* name, BinaryOp real,
              BinaryOp integer) {
  Elementwise call(out, a, b);
  return call.run(name, call.is_exact() ? integer : real);
}

Tensor floor_divide(const Tensor& out, const Tensor& a, const Tensor& b) {
  return divide(out, a, b, "div_floor", BinaryOp::FloorDivide, BinaryOp::IntegerFloorDivide);
}

Tensor remainder(const Tensor& out, const Tensor& a, const Tensor& b) {
  return divide(out, a, b, "remainder", BinaryOp::Remainder, BinaryOp::IntegerRemainder);
}

Tensor fmod(const Tensor& out, const Tensor& a, const Tensor& b) {
  return divide(out, a, b, "fmod", BinaryOp::Fmod, BinaryOp::IntegerFmod);
}

Tensor rounded_divide(const Tensor& out, const Tensor& a, const Tensor& b, Mode mode) {
  if (!mode) return true_divide(out, a, b);
  if (mode == "floor") return floor_divide(out, a, b);
  TORCH_CHECK(mode == "trunc",
              "div expected rounding_mode to be one of None, 'trunc', or 'floor' but found '",
              *mode, "'");
  return divide(out, a, b, "div_trunc", BinaryOp::TruncDivide, BinaryOp::IntegerTruncDivide);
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
