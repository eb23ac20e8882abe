// What the reductions share: the way from dimensions to a ReducePlan and a result.
#pragma once

#include <ATen/WrapDimUtilsMulti.h>

#include "csrc/ops/native.h"

namespace mpsx {

class Reduction {
 public:
  // No dimensions means all of them.
  Reduction(const at::Tensor& input, at::OptionalIntArrayRef dims, bool keepdim);

  // Casts the input to `dtype`. Takes an undefined `out` to make a new one.
  at::Tensor run(ReduceOp op, DType dtype, at::ScalarType result_type,
                 const at::Tensor& out = {}) const;

 private:
  bool reduces(int64_t d) const { return all_ || mask_[d]; }
  void launch(ReduceOp op, DType dtype, const at::Tensor& out) const;

  const at::Tensor& input_;
  const bool keepdim_, all_;
  std::bitset<at::dim_bitset_size> mask_;
  at::DimVector shape_;
};

}  // namespace mpsx
