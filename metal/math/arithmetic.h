// Elementwise arithmetic: `apply(a, b, c)`, where only some use the third input. Integers arrive
// unsigned, so they wrap.
#pragma once

#include "metal/math/complex.h"

struct Add {
  template <typename V>
  static V apply(V a, V b, V) {
    return a + b;
  }
};

struct Subtract {
  template <typename V>
  static V apply(V a, V b, V) {
    return a - b;
  }
};

struct Multiply {
  template <typename V>
  static V apply(V a, V b, V) {
    return a * b;
  }
};

struct AddScaled {
  template <typename V>
  static V apply(V a, V b, V alpha) {
    return a + alpha * b;
  }
};

// One rounding, like the vector loops of stock CPU.
struct AddScaledReal {
  template <typename V>
  static V apply(V a, V b, V alpha) {
    return fma(alpha, b, a);
  }
};

struct MultiplyScaled {
  template <typename V>
  static V apply(V a, V b, V alpha) {
    return a * b * alpha;
  }
};

struct Divide {
  template <typename V>
  static V apply(V a, V b, V) {
    return a / b;
  }
};

struct TruncDivide {
  template <typename V>
  static V apply(V a, V b, V) {
    return trunc(a / b);
  }
};

// C's fmod, exact for every input. Metal's own is `a - b * trunc(a / b)`, which is not.
struct Fmod {
  template <typename V>
  static V apply(V a, V b, V) {
    const V reach = Ieee<V>::integer_threshold();
    const V divisor = abs(b);
    V rest = abs(a);
    // Long division, for quotients too large to be exact: a digit is 23 or 52 bits.
    for (;;) {
      const auto far = rest >= divisor * reach && divisor > 0 && rest < Ieee<V>::infinity();
      if (!any(far)) break;
      V place = divisor;
      for (;;) {
        const auto low = far && rest >= place * reach;
        if (!any(low)) break;
        place = choose(low, place * reach, place);
      }
      rest = choose(far, reduce(rest, place), rest);
    }
    return copysign(reduce(rest, divisor), a);
  }

  // The rounded quotient is right or one too large, and the fused residue is exact either way.
  template <typename V>
  static V reduce(V rest, V divisor) {
    const V residue = fma(-trunc(rest / divisor), divisor, rest);
    return choose(rest < divisor, rest, choose(residue < 0, residue + divisor, residue));
  }
};

// Whether truncating and flooring a / b differ, given the remainder of truncation.
template <typename V>
inline auto floors_lower(V rest, V b) -> decltype(rest < 0) {
  return (rest < 0 && b > 0) || (rest > 0 && b < 0);
}

struct Remainder {
  template <typename V>
  static V apply(V a, V b, V) {
    const V rest = Fmod::apply(a, b, b);
    return choose(floors_lower(rest, b), rest + b, rest);
  }
};

// Python's `//`. It is not floor(a / b), which gives 10 for 1.0 // 0.1.
struct FloorDivide {
  template <typename V>
  static V apply(V a, V b, V) {
    const V rest = Fmod::apply(a, b, b);
    const V truncated = (a - rest) / b;
    const V near = choose(floors_lower(rest, b), truncated - 1, truncated);
    const V below = floor(near);
    const V whole = choose(near - below > 0.5f, below + 1, below);
    // For a zero divisor or result, a / b, but without a third division.
    const V zero = copysign(splat<V>(0), a) * copysign(splat<V>(1), b);
    return choose(b == 0, a * copysign(Ieee<V>::infinity(), b), choose(near == 0, zero, whole));
  }
};
