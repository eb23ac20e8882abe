// Integer division. Each operator is `apply(a, b, quotient)`, given the truncated quotient, which
// comes from `truncated_quotient` or, for a constant divisor, from a `MagicDivisor`.
#pragma once

#include "metal/math/arithmetic.h"

// The lowest integer over -1 wraps. The caller reports a zero divisor; here it only must not trap.
template <typename T>
inline T truncated_quotient(T a, T b) {
  return b == -1 || b == 0 ? negated(a) : a / b;
}

template <typename V>
inline V with_quotient_sign(UnsignedOf<V> size, V a, V b) {
  return choose((a ^ b) < 0, negated(as_type<V>(size)), as_type<V>(size));
}

// Division by multiplication (Granlund and Montgomery, 1994); see csrc/plan/magic.h.
struct MagicDivisor {
  unsigned long multiplier;
  int shift;
};

// Exact for n up to half of the unsigned range, which covers every signed magnitude.
template <typename U>
inline U divide_by_magic(U n, MagicDivisor magic) {
  return (mulhi(n, splat<U>(magic.multiplier)) + n) >> magic.shift;
}

template <typename V>
inline V magic_quotient(V a, V b, MagicDivisor magic) {
  return with_quotient_sign(divide_by_magic(magnitude(a), magic), a, b);
}

struct IntegerTruncDivide {
  template <typename V>
  static V apply(V, V, V quotient) {
    return quotient;
  }
};

struct IntegerFmod {
  template <typename V>
  static V apply(V a, V b, V quotient) {
    using U = UnsignedOf<V>;
    return as_type<V>(as_type<U>(a) - as_type<U>(quotient) * as_type<U>(b));
  }
};

struct IntegerFloorDivide {
  template <typename V>
  static V apply(V a, V b, V quotient) {
    const auto lower = floors_lower(IntegerFmod::apply(a, b, quotient), b);
    return quotient - choose(lower, splat<V>(1), splat<V>(0));
  }
};

struct IntegerRemainder {
  template <typename V>
  static V apply(V a, V b, V quotient) {
    const V rest = IntegerFmod::apply(a, b, quotient);
    return rest + choose(floors_lower(rest, b), b, splat<V>(0));
  }
};
