// `truncated_quotient` for vectors. No CPU here divides integers in SIMD, so these go through
// floating point, in ways that are exact. test_division.py holds them to Python's integers.
#pragma once

#include "csrc/host/simd/memory.h"

namespace mpsx::host {
namespace {

using Words = Vec<unsigned long>;

#if defined(__AVX512F__) || defined(__aarch64__)
// The reciprocal is a little small, so no estimate overshoots: the first leaves at most 2^15
// divisors over, and the second at most one.
inline Words divide_words(Words rest, Words divisor) {
  const Vec<double> reciprocal = (1 - 0x1p-50) / convert<Vec<double>>(divisor);
  Words quotient = {};
  for (int round = 0; round < 2; ++round) {
    const Words estimate = convert<Words>(convert<Vec<double>>(rest) * reciprocal);
    quotient += estimate;
    rest -= estimate * divisor;
  }
  return choose(rest >= divisor, quotient + 1, quotient);
}
#else
// With no 64-bit conversion or product, large numbers are quicker one at a time. A smaller n is the
// low bits of the double 2^52 + n.
inline Words divide_words(Words dividend, Words divisor) {
  if (any((dividend | divisor) >> 52 != 0)) return dividend / divisor;
  const auto bits = as_type<unsigned long>(0x1p52);
  const auto to_double = [&](Words x) { return as_type<Vec<double>>(x | bits) - 0x1p52; };
  return as_type<Words>(floor(to_double(dividend) / to_double(divisor)) + 0x1p52) ^ bits;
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
    return with_quotient_sign(divide_words(magnitude(a), magnitude(b)), a, b);
  }
}

}  // namespace
}  // namespace mpsx::host
