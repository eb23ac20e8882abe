// What the elementwise operators share: the way from tensors to an ElementwisePlan.
#pragma once

#include "csrc/ops/native.h"

namespace mpsx {

class Elementwise {
 public:
  enum Result {
    kCommon,  // The inputs' common dtype.
    kReal,    // The same, but integers become the default float.
  };

  // Checks and promotes as the CPU does. Takes an undefined `out` to make a new one.
  Elementwise(const at::Tensor& out, std::initializer_list<const at::Tensor*> inputs,
              Result result = kCommon);

  at::ScalarType common_dtype() const { return common_; }
  at::ScalarType result_dtype() const { return out_.scalar_type(); }
  bool is_exact() const { return at::isIntegralType(common_, true); }

  // `alpha` follows the inputs, and is of the widened dtype.
  at::Tensor run(const char* name, ElementwiseOp op, Immediate alpha = {});

 private:
  bool set_up_simply(Result result);

  c10::SmallVector<const at::Tensor*, 3> inputs_;
  at::Tensor out_;
  at::ScalarType common_;
  const bool has_out_;
};

}  // namespace mpsx
