// An elementwise launch with up to three inputs.
#pragma once

#include "csrc/plan/layout.h"
#include "csrc/plan/operand.h"

namespace mpsx {

// Each functor of metal/math/, how many inputs it has, and the dtypes that it serves.
// These see integers as unsigned, so that they wrap.
#define MPSX_ARITHMETIC_OPS(X)                           \
  X(Add, 2, kBools | kIntegers | kReals | kAllComplexes) \
  X(Subtract, 2, kIntegers | kReals | kAllComplexes)     \
  X(Multiply, 2, kExact | kReals | kAllComplexes)        \
  X(AddScaled, 3, kBools | kIntegers | kAllComplexes)    \
  X(AddScaledReal, 3, kReals)                            \
  X(MultiplyScaled, 3, kReals)                           \
  X(Divide, 2, kReals | kComplexes)                      \
  X(TruncDivide, 2, kReals)                              \
  X(FloorDivide, 2, kReals)                              \
  X(Remainder, 2, kReals)                                \
  X(Fmod, 2, kReals)

#define MPSX_INTEGER_DIVISION_OPS(X)  \
  X(IntegerTruncDivide, 2, kIntegers) \
  X(IntegerFloorDivide, 2, kIntegers) \
  X(IntegerRemainder, 2, kIntegers)   \
  X(IntegerFmod, 2, kIntegers)

#define MPSX_SELECTION_OPS(X)              \
  X(Copy, 1, kCommon | just(DType::Short)) \
  X(Equal, 2, kCommon)                     \
  X(NotEqual, 2, kCommon)                  \
  X(Less, 2, kCommon)                      \
  X(LessOrEqual, 2, kCommon)               \
  X(Minimum, 2, kCommon & ~kBools)         \
  X(Maximum, 2, kCommon & ~kBools)         \
  X(Clamp, 3, kCommon & ~kBools)           \
  X(Where, 3, kCommon)                     \
  X(ThresholdGradient, 3, kReals)

#define MPSX_ELEMENTWISE_OPS(X) \
  MPSX_ARITHMETIC_OPS(X) MPSX_INTEGER_DIVISION_OPS(X) MPSX_SELECTION_OPS(X)

enum class ElementwiseOp {
#define X(name, inputs, dtypes) name,
  MPSX_ELEMENTWISE_OPS(X)
#undef X
      kCount
};

constexpr DTypeSet dtypes_of(ElementwiseOp op) {
#define X(name, inputs, dtypes) dtypes,
  constexpr DTypeSet sets[] = {MPSX_ELEMENTWISE_OPS(X)};
#undef X
  return sets[int(op)];
}

constexpr int inputs_of(ElementwiseOp op) {
#define X(name, inputs, dtypes) inputs,
  constexpr int counts[] = {MPSX_ELEMENTWISE_OPS(X)};
#undef X
  return counts[int(op)];
}

constexpr bool is_arithmetic(ElementwiseOp op) { return op < ElementwiseOp::IntegerTruncDivide; }
constexpr bool divides_integers(ElementwiseOp op) {
  return !is_arithmetic(op) && op <= ElementwiseOp::IntegerFmod;
}

struct ElementwisePlan {
  enum { kOut, kLeft, kRight, kThird, kOperands };

  ElementwiseOp op;
  DType dtype;  // The inputs are cast to it, and the result is rounded to it.
  Operand operands[kOperands];
  // Such an input is one number, and is cast straight to widened(dtype), so that a half tensor
  // times 70000.0 is not infinite.
  bool is_wide[kOperands] = {};
  // The output holds the caller's data, which a zero divisor must leave as it was.
  bool preserves_output = false;
  Dims<kOperands> dims;  // In the output's memory order.

  bool varies(int operand) const {
    for (int d = 0; d < dims.rank(); ++d) {
      if (dims[d].stride[operand] != 0) return true;
    }
    return false;
  }
};

}  // namespace mpsx
