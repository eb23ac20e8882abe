// What the elementwise operators share: the way from tensors to an ElementwisePlan.
#pragma once

#include "csrc/ops/native.h"

namespace mpsx {

class Elementwise {
 public:
  enum Result {
    kCommon,  // The inputs' common dtype.
    kReal,    // The same, but integers become the default float.
    kBool,
    kMasked,  // The common dtype of all but the last input, which is a mask.
  };

  // Checks and promotes as the CPU does. Takes an undefined `out` to make a new one.
  Elementwise(const at::Tensor& out, std::initializer_list<const at::Tensor*> inputs,
              Result result = kCommon);

  at::ScalarType common_dtype() const { return common_; }
  at::ScalarType result_dtype() const { return out_.scalar_type(); }
  bool is_exact() const { return at::isIntegralType(common_, true); }

  // Once their order has settled the layout.
  void swap_inputs() { std::swap(inputs_[0], inputs_[1]); }

  // `alpha` follows the inputs, and is of the widened dtype.
  at::Tensor run(const char* name, ElementwiseOp op, Immediate alpha = {});
  // Gives an undefined tensor if there is no kernel for the dtype.
  at::Tensor try_run(ElementwiseOp op, Immediate alpha = {}) {
    return is_one_of(dtypes_of(op), common_) ? run("", op, alpha) : at::Tensor();
  }

 private:
  bool set_up_simply(Result result);

  c10::SmallVector<const at::Tensor*, 3> inputs_;
  at::Tensor out_;
  at::ScalarType common_;
  const bool has_out_;
};

// The base refuses a number that overflows the dtype, and promotes for one of a higher kind.
bool is_plain_for(const at::Tensor& tensor, const at::Scalar& number);

// Gives a plan the operands and the dimensions of these tensors, which must already agree.
void lay_out(ElementwisePlan& plan, const at::Tensor& out, c10::ArrayRef<const at::Tensor*> inputs);

}  // namespace mpsx
