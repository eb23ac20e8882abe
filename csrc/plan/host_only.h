// Plans that only the host engine runs. They fill gaps that only the CPU base has.
#pragma once

#include "csrc/plan/operand.h"

namespace mpsx {

// out = left x right, plus the bias if there is one; all float32. Strides are in elements.
struct MatmulPlan {
  struct Matrix {
    Operand operand;
    int64_t batch_stride, row_stride, column_stride;
  };

  int64_t batches, rows, depth, columns;
  Matrix left, right;
  Operand out;   // Contiguous.
  Operand bias;  // One contiguous row, or no buffer.
};

// The largest element of each window of contiguous float32 planes, and its int64 place in the
// plane.
struct PoolPlan {
  struct Axis {
    int size, window, stride, padding, results;
  };

  Operand input, values, indices;
  int64_t planes;
  Axis rows, columns;
};

// The state of a Mersenne Twister, MT19937.
struct Twister {
  static constexpr int kWords = 624;
  uint32_t words[kWords];
  int used;
};

// Fills dense memory with the ones and zeros that the CPU's `bernoulli_` would draw.
struct BernoulliPlan {
  Operand out;
  int64_t count;
  double probability;
  Twister& twister;
};

}  // namespace mpsx
