// Metal's keywords and types, for the compilers that take the kernels as C++.
#pragma once

#define device
#define thread
#define threadgroup
#define constant const

#define MPSX_HAS_DOUBLE 1

namespace mpsx {

using uint = unsigned int;
using ulong = unsigned long;

template <typename To, typename From>
inline To as_type(From x) {
  static_assert(sizeof(To) == sizeof(From), "as_type keeps the size");
  To result;
  MPSX_MEMCPY(&result, &x, sizeof(To));
  return result;
}

inline bool any(bool x) { return x; }

struct half {
  half() = default;
  explicit half(float x) : bits(float_to_half(x)) {}
  explicit operator float() const { return half_to_float(bits); }
  unsigned short bits;
};

struct bfloat {
  bfloat() = default;
  explicit bfloat(float x) {
    const uint wide = as_type<uint>(x);
    bits = x != x ? 0x7fc0 : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
  }
  explicit operator float() const { return as_type<float>(uint(bits) << 16); }
  unsigned short bits;
};

}  // namespace mpsx
