// What the arithmetic needs to know about a number type.
//
// Everything in metal/math/ is a template over V, which is one number on a GPU and a SIMD vector
// on the host. Hence the style: no branch on a value, only `choose` on a comparison. Whoever
// includes these headers first declares Metal's `abs`, `trunc`, `floor`, `fma`, `copysign`, `any`,
// `mulhi` and `as_type`, and for vectors specialises `Lanes`.
#pragma once

template <int Bytes>
struct IntegerOfSize;
template <>
struct IntegerOfSize<4> {
  using Signed = int;
  using Unsigned = unsigned int;
};
template <>
struct IntegerOfSize<8> {
  using Signed = long;
  using Unsigned = unsigned long;
};

// A scalar is a vector of one lane.
template <typename V, typename Enable = void>
struct Lanes {
  using Scalar = V;
  template <typename T>
  using Of = T;
  static V splat(Scalar x) { return x; }
  template <typename U>
  static V convert(U x) {
    return V(x);
  }
};

template <typename V>
using ScalarOf = typename Lanes<V>::Scalar;
template <typename V>
using SignedOf =
    typename Lanes<V>::template Of<typename IntegerOfSize<sizeof(ScalarOf<V>)>::Signed>;
template <typename V>
using UnsignedOf =
    typename Lanes<V>::template Of<typename IntegerOfSize<sizeof(ScalarOf<V>)>::Unsigned>;

template <typename V, typename T>
inline V splat(T x) {
  return Lanes<V>::splat(ScalarOf<V>(x));
}

template <typename V, typename U>
inline V convert(U x) {
  return Lanes<V>::convert(x);
}

template <typename Mask, typename V>
inline V choose(Mask mask, V yes, V no) {
  return mask ? yes : no;
}

// The layout of an IEEE number of 4 or 8 bytes.
template <typename V>
struct Ieee {
  using Bits = SignedOf<V>;
  static constexpr int fraction_bits() { return sizeof(ScalarOf<V>) == 4 ? 23 : 52; }
  static constexpr int bias() { return sizeof(ScalarOf<V>) == 4 ? 127 : 1023; }
  static V power_of_two(Bits exponent) {
    return as_type<V>((exponent + bias()) << fraction_bits());
  }
  // Every number from here up is an integer.
  static V integer_threshold() { return power_of_two(splat<Bits>(fraction_bits())); }
  static V infinity() { return power_of_two(splat<Bits>(bias() + 1)); }
  static V nan() { return as_type<V>(as_type<Bits>(infinity()) | as_type<Bits>(splat<V>(1.5f))); }
};

template <typename V, bool IsReal = (ScalarOf<V>(0.5f) != ScalarOf<V>(0))>
struct Limits {
  static V highest() { return Ieee<V>::infinity(); }
  static V lowest() { return -highest(); }
};
template <typename V>
struct Limits<V, false> {
  static V highest() { return as_type<V>(~splat<UnsignedOf<V>>(0) >> 1); }
  static V lowest() { return ~highest(); }
};

template <typename V>
inline auto is_nan(V x) -> decltype(x != x) {
  return x != x;
}

// C++ leaves this cast undefined for NaN and out of range. NaN must give 0, since `nansum` with an
// integer dtype is a sum of casts.
template <typename T>
inline long to_integer(T x) {
  const long lowest = Limits<long>::lowest();
  return abs(x) < -T(lowest) ? long(x) : is_nan(x) ? 0 : lowest;
}

// Negates an integer; the lowest one wraps to itself.
template <typename V>
inline V negated(V x) {
  return as_type<V>(splat<UnsignedOf<V>>(0) - as_type<UnsignedOf<V>>(x));
}

template <typename V>
inline UnsignedOf<V> magnitude(V x) {
  return as_type<UnsignedOf<V>>(choose(x < 0, negated(x), x));
}
