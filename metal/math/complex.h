// Complex numbers. On the host, the two parts are separate vectors.
#pragma once

#include "metal/math/number.h"

template <typename V>
struct Complex {
  V re;
  V im;
};

template <typename V>
struct Lanes<Complex<V>> {
  using Scalar = ScalarOf<V>;
  template <typename T>
  using Of = typename Lanes<V>::template Of<T>;
  static Complex<V> splat(Scalar x) { return {Lanes<V>::splat(x), Lanes<V>::splat(Scalar(0))}; }
  template <typename U>
  static Complex<V> convert(Complex<U> x) {
    return {Lanes<V>::convert(x.re), Lanes<V>::convert(x.im)};
  }
};

template <typename Mask, typename V>
inline Complex<V> choose(Mask mask, Complex<V> yes, Complex<V> no) {
  return {choose(mask, yes.re, no.re), choose(mask, yes.im, no.im)};
}

template <typename V>
inline auto is_nan(Complex<V> x) -> decltype(is_nan(x.re)) {
  return is_nan(x.re) || is_nan(x.im);
}

template <typename V>
inline Complex<V> operator+(Complex<V> a, Complex<V> b) {
  return {a.re + b.re, a.im + b.im};
}

template <typename V>
inline Complex<V> operator-(Complex<V> a, Complex<V> b) {
  return {a.re - b.re, a.im - b.im};
}

template <typename V>
inline Complex<V> operator*(Complex<V> a, Complex<V> b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

// Smith's method: scaling by the divisor's larger part avoids the overflow in |b|^2.
template <typename V>
inline Complex<V> operator/(Complex<V> a, Complex<V> b) {
  const auto real_leads = abs(b.re) >= abs(b.im);
  const V major = choose(real_leads, b.re, b.im);
  const V minor = choose(real_leads, b.im, b.re);
  const V first = choose(real_leads, a.re, a.im);
  const V second = choose(real_leads, a.im, a.re);
  const V ratio = minor / major;
  const V cross = first * ratio;
  const Complex<V> scaled = {first + second * ratio,
                             choose(real_leads, second - cross, cross - second)};
  // A zero divisor gives each part its own infinity or NaN, as real division does.
  const auto by_zero = b.re == 0 && b.im == 0;
  const Complex<V> top = choose(by_zero, a, scaled);
  const V bottom = choose(by_zero, splat<V>(0), major + minor * ratio);
  return {top.re / bottom, top.im / bottom};
}
