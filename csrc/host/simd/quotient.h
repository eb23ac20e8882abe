// `truncated_quotient` for vectors. No CPU here divides integers in SIMD, so these go through
// floating point, in ways that are exact. test_division.py holds them to Python's integers.
#pragma once

#include "csrc/host/simd/memory.h"

namespace mpsx::host {
namespace {

using Words = Vec<unsigned long>;

#if defined(__AVX512F__) || defined(__aarch64__)
inline Vec<double> to_double(Words x) { return convert<Vec<double>>(x); }
inline Words truncate(Vec<double> x) { return convert<Words>(x); }
#else
// There is no instruction, but 2^52 + n has the 32-bit n for its low bits.
inline Vec<double> to_double(Words x) {
  const auto high = as_type<Vec<double>>(x >> 32 | as_type<unsigned long>(0x1p84));
  const auto low = as_type<Vec<double>>((x & 0xffffffff) | as_type<unsigned long>(0x1p52));
  return high - (0x1p84 + 0x1p52) + low;
}
inline Words truncate(Vec<double> x) {
  const auto high = floor(x * 0x1p-32);
  const auto low = floor(x - high * 0x1p32);
  return as_type<Words>(high + 0x1p52) << 32 | (as_type<Words>(low + 0x1p52) & 0xffffffff);
}
#endif

// For elements of type T. The divisor is not zero.
template <typename T, Vector V>
V vector_quotient(V a, V b) {
  if constexpr (sizeof(T) <= 2) {
    return convert<V>(convert<Vec<float>>(a) / convert<Vec<float>>(b));
  } else if constexpr (sizeof(T) == 4) {
    using Doubles = Vec<double, kLanes<V>>;
    // Over -1, the quotient of the lowest integer would not convert back.
    const V safe = choose(b == -1, splat<V>(1), b);
    const V quotient = __builtin_convertvector(
        __builtin_convertvector(a, Doubles) / __builtin_convertvector(safe, Doubles), V);
    return choose(b == -1, negated(a), quotient);
  } else {
    // The reciprocal is a little small, so no estimate overshoots: the first leaves at most 2^15
    // divisors over, and the second at most one.
    const Words divisor = magnitude(b);
    const Vec<double> reciprocal = (1 - 0x1p-50) / to_double(divisor);
    Words rest = magnitude(a);
    Words size = {};
    for (int round = 0; round < 2; ++round) {
      const Words estimate = truncate(to_double(rest) * reciprocal);
      size += estimate;
      rest -= estimate * divisor;
    }
    return with_quotient_sign(choose(rest >= divisor, size + 1, size), a, b);
  }
}

}  // namespace
}  // namespace mpsx::host
