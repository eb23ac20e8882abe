// An elementwise launch with two inputs.
#pragma once

#include "csrc/plan/layout.h"
#include "csrc/plan/operand.h"

namespace mpsx {

// Each functor of metal/math/, and the dtypes that it serves.
#define MPSX_ARITHMETIC_OPS(X)                        \
  X(Add, kBools | kIntegers | kReals | kAllComplexes) \
  X(Subtract, kIntegers | kReals | kAllComplexes)     \
  X(Multiply, kExact | kReals | kAllComplexes)        \
  X(AddScaled, kBools | kIntegers | kAllComplexes)    \
  X(AddScaledReal, kReals)                            \
  X(Divide, kReals | kComplexes)                      \
  X(TruncDivide, kReals)                              \
  X(FloorDivide, kReals)                              \
  X(Remainder, kReals)                                \
  X(Fmod, kReals)

#define MPSX_INTEGER_DIVISION_OPS(X) \
  X(IntegerTruncDivide, kIntegers)   \
  X(IntegerFloorDivide, kIntegers)   \
  X(IntegerRemainder, kIntegers)     \
  X(IntegerFmod, kIntegers)

#define MPSX_BINARY_OPS(X) MPSX_ARITHMETIC_OPS(X) MPSX_INTEGER_DIVISION_OPS(X)

enum class BinaryOp {
#define X(name, dtypes) name,
  MPSX_BINARY_OPS(X)
#undef X
      kCount
};

constexpr DTypeSet dtypes_of(BinaryOp op) {
#define X(name, dtypes) dtypes,
  constexpr DTypeSet sets[] = {MPSX_BINARY_OPS(X)};
#undef X
  return sets[int(op)];
}

constexpr bool divides_integers(BinaryOp op) { return op >= BinaryOp::IntegerTruncDivide; }

struct BinaryPlan {
  enum { kOut, kLeft, kRight };

  BinaryOp op;
  DType dtype;  // The inputs are cast to it, and the result is rounded to it.
  Operand operands[3];
  // An input that is one number of another dtype is cast straight to widened(dtype), so that a
  // half tensor times 70000.0 is not infinite. -1 if there is none.
  int wide_input = -1;
  // The output holds the caller's data, which a zero divisor must leave as it was.
  bool preserves_output = false;
  Immediate alpha;  // Of widened(dtype).
  Dims<3> dims;     // In the output's memory order.
};

}  // namespace mpsx
