// Converts one number, with c10::convert's results.
#pragma once

#include "metal/math/complex.h"

template <typename T>
struct IsReal {
  enum { value = sizeof(T) >= 4 && T(0.5f) != T(0) };
};

template <typename To, typename From, bool Truncates = IsReal<From>::value && !IsReal<To>::value>
struct PlainCast {
  static To apply(From x) { return To(x); }
};
template <typename To, typename From>
struct PlainCast<To, From, true> {
  static To apply(From x) { return To(to_integer(x)); }
};
template <typename From>
struct PlainCast<bool, From, true> {
  static bool apply(From x) { return x != 0; }
};

template <typename To, typename From>
struct Cast {
  static To apply(From x) { return PlainCast<To, From>::apply(x); }
};
template <typename To, typename From>
struct Cast<Complex<To>, From> {
  static Complex<To> apply(From x) { return {To(x), To(0)}; }
};
template <typename To, typename From>
struct Cast<To, Complex<From>> {
  static To apply(Complex<From> x) { return PlainCast<To, From>::apply(x.re); }
};
template <typename From>
struct Cast<bool, Complex<From>> {
  static bool apply(Complex<From> x) { return x.re != 0 || x.im != 0; }
};
template <typename To, typename From>
struct Cast<Complex<To>, Complex<From>> {
  static Complex<To> apply(Complex<From> x) { return {To(x.re), To(x.im)}; }
};

template <typename To, typename From>
inline To cast(From x) {
  return Cast<To, From>::apply(x);
}
