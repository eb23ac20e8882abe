// The product reducer. It keeps the exponent apart, so that no partial product overflows or
// underflows whatever the order, and it counts the factors that cannot be divided out again.
#pragma once

#include "metal/math/number.h"

template <typename V>
struct Product {
  using Bits = SignedOf<V>;
  // Bits of `specials`; each appears again, `kTwice` places up, from its second occurrence.
  enum { kZero = 1, kInfinity = 2, kNan = 4, kOnce = 7, kTwice = 3 };

  struct State {
    V mantissa;  // 1 <= |mantissa| <= 2
    V exponent;
    Bits specials;
  };

  static State identity() { return {splat<V>(1), splat<V>(0), splat<Bits>(0)}; }

  static State factor(V x) {
    const Bits none = splat<Bits>(0);
    const V size = abs(x);
    const Bits specials = choose(size == 0, splat<Bits>(kZero),
                                 choose(size == Ieee<V>::infinity(), splat<Bits>(kInfinity),
                                        choose(is_nan(x), splat<Bits>(kNan), none)));
    const V finite = choose(specials == 0, size, splat<V>(1));
    // Lifts subnormals, whose exponent field says nothing, into the normal range.
    const auto small = finite < 1;
    const Bits bits = as_type<Bits>(choose(small, finite * Ieee<V>::integer_threshold(), finite));
    const Bits exponent = (bits >> Ieee<V>::fraction_bits()) - Ieee<V>::bias();
    const Bits one = as_type<Bits>(splat<V>(1));
    const Bits fraction = bits & ~as_type<Bits>(Ieee<V>::infinity());
    return {copysign(as_type<V>(one | fraction), x),
            convert<V>(exponent - choose(small, splat<Bits>(Ieee<V>::fraction_bits()), none)),
            specials};
  }

  static State step(State state, V x, Bits) { return combine(state, factor(x)); }

  static State combine(State a, State b) {
    const V mantissa = a.mantissa * b.mantissa;
    const V exponent = a.exponent + b.exponent;
    const auto carry = abs(mantissa) >= 2;
    const Bits again = (a.specials & b.specials & int(kOnce)) << int(kTwice);
    return {choose(carry, mantissa * 0.5f, mantissa), choose(carry, exponent + 1, exponent),
            a.specials | b.specials | again};
  }

  // The product of the other factors, for a state that has taken in x.
  static V without(State state, V x) {
    const State own = factor(x);
    const Bits gone = own.specials & ~(state.specials >> int(kTwice));
    return result(
        {state.mantissa / own.mantissa, state.exponent - own.exponent, state.specials & ~gone});
  }

  static V result(State state) {
    // Two factors span the whole range, and only the second can round.
    const V limit = splat<V>(2 * (Ieee<V>::bias() - 1));
    const V clamped = choose(state.exponent > limit, limit,
                             choose(state.exponent < -limit, -limit, state.exponent));
    const Bits exponent = convert<Bits>(clamped);
    const V size = abs(state.mantissa) * Ieee<V>::power_of_two(exponent >> 1) *
                   Ieee<V>::power_of_two(exponent - (exponent >> 1));
    const Bits seen = state.specials & int(kOnce);
    const V special = choose(seen == int(kZero), splat<V>(0),
                             choose(seen == int(kInfinity), Ieee<V>::infinity(), Ieee<V>::nan()));
    return copysign(choose(seen == 0, size, special), state.mantissa);
  }

  template <typename S>
  static State widen(S state) {
    return {convert<V>(state.mantissa), convert<V>(state.exponent), convert<Bits>(state.specials)};
  }
};
