// The numbers by which plans and kernels name dtypes and faults.
#pragma once

// The name is c10::ScalarType's; the type is how kernels spell it. Metal lacks the DOUBLE ones.
#define MPSX_DTYPES_BY_PRECISION(X, DOUBLE) \
  X(Bool, bool)                             \
  X(Byte, unsigned char)                    \
  X(Char, signed char)                      \
  X(Short, short)                           \
  X(Int, int)                               \
  X(Long, long)                             \
  X(UInt16, unsigned short)                 \
  X(UInt32, unsigned int)                   \
  X(UInt64, unsigned long)                  \
  X(Half, half)                             \
  X(BFloat16, bfloat)                       \
  X(Float, float)                           \
  DOUBLE(Double, double)                    \
  X(ComplexHalf, Complex<half>)             \
  X(ComplexFloat, Complex<float>)           \
  DOUBLE(ComplexDouble, Complex<double>)

#define MPSX_DTYPES(X) MPSX_DTYPES_BY_PRECISION(X, X)

enum class DType : unsigned char {
#define X(name, type) name,
  MPSX_DTYPES(X)
#undef X
};

// Bad input that only a look at the elements can find.
enum class Fault {
  None,
  ZeroDivisor,
  NegativeLength,
  LengthsPastEnd,
  LengthsTooShort,
  OffsetOutside,
  OffsetsDecrease,
  IndexOutside,
};
