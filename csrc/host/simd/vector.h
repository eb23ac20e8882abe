// SIMD vectors, and the part of Metal's library that metal/math/ expects, for them and for scalars.
//
// They are the compiler's own vector types rather than at::vec, which has no masks to `choose`
// with and would bring torch's headers into files that are built three times. Everything is in an
// unnamed namespace, so the linker cannot give AVX-512 code to a CPU without it.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#if defined(__x86_64__)
// GCC 12 warns about its own `_mm512_undefined_*` (GCC bug 105593).
#pragma GCC diagnostic push
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#else
#include <arm_neon.h>
#endif

#include "csrc/host/kernels.h"

#if defined(MPSX_ASAN)
// Checks in every inlined copy would take minutes to compile.
#define MPSX_KERNEL
#else
#define MPSX_KERNEL __attribute__((flatten))
#endif

namespace mpsx::host {
namespace {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
#define MPSX_X86(name) _mm512_##name
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#define MPSX_X86(name) _mm256_##name
#else
constexpr int kVectorBytes = 16;
#endif

template <typename T, int N>
struct VectorType {
  typedef T type __attribute__((vector_size(N * sizeof(T))));
};
template <typename T, int N = kVectorBytes / sizeof(T)>
using Vec = typename VectorType<T, N>::type;

template <typename V>
concept Vector = !std::is_class_v<V> && requires(V v) { v[0]; };

template <Vector V>
using Element = std::remove_cvref_t<decltype(std::declval<V>()[0])>;
template <Vector V>
constexpr int kLanes = sizeof(V) / sizeof(Element<V>);

template <typename To, typename From>
To as_type(From x) {
  return __builtin_bit_cast(To, x);
}

template <Vector V, typename F>
V from_lanes(F lane) {
  V result = {};
  for (int i = 0; i < kLanes<V>; ++i) result[i] = lane(i);
  return result;
}

template <Vector V>
V lane_numbers() {
  return []<int... I>(std::integer_sequence<int, I...>) {
    return V{Element<V>(I)...};
  }(std::make_integer_sequence<int, kLanes<V>>());
}

// Lane i of the result is lane Pick(i) of a and b laid end to end.
template <auto Pick, Vector V>
V shuffle(V a, V b) {
  return [&]<int... I>(std::integer_sequence<int, I...>) {
#if defined(__clang__)
    return __builtin_shufflevector(a, b, Pick(I)...);
#else
    return __builtin_shuffle(a, b, decltype(a < b){Pick(I)...});
#endif
  }(std::make_integer_sequence<int, kLanes<V>>());
}

template <int Parity>
constexpr int every_other(int i) {
  return 2 * i + Parity;
}
template <int Lanes, int Half>
constexpr int alternating(int i) {
  return i / 2 + Half * Lanes / 2 + i % 2 * Lanes;
}

using std::abs;
using std::copysign;
using std::floor;
using std::fma;
using std::trunc;

template <Vector V>
V copysign(V size, V sign) {
  using Bits = decltype(size < sign);
  const Bits mask = as_type<Bits>(-V{});
  return as_type<V>((as_type<Bits>(size) & ~mask) | (as_type<Bits>(sign) & mask));
}

template <Vector V>
V abs(V x) {
  return copysign(x, V{});
}

#if defined(__AVX512F__)
#define MPSX_REAL(T, suffix, ...)                                                                \
  inline Vec<T> trunc(Vec<T> x) { return _mm512_roundscale_##suffix(x, _MM_FROUND_TO_ZERO); }    \
  inline Vec<T> floor(Vec<T> x) { return _mm512_roundscale_##suffix(x, _MM_FROUND_TO_NEG_INF); } \
  inline Vec<T> fma(Vec<T> a, Vec<T> b, Vec<T> c) { return _mm512_fmadd_##suffix(a, b, c); }
#elif defined(__AVX2__)
#define MPSX_REAL(T, suffix, ...)                                                           \
  inline Vec<T> trunc(Vec<T> x) { return _mm256_round_##suffix(x, _MM_FROUND_TO_ZERO); }    \
  inline Vec<T> floor(Vec<T> x) { return _mm256_round_##suffix(x, _MM_FROUND_TO_NEG_INF); } \
  inline Vec<T> fma(Vec<T> a, Vec<T> b, Vec<T> c) { return _mm256_fmadd_##suffix(a, b, c); }
#elif defined(__aarch64__)
#define MPSX_REAL(T, x86, suffix)                              \
  inline Vec<T> trunc(Vec<T> x) { return vrndq_##suffix(x); }  \
  inline Vec<T> floor(Vec<T> x) { return vrndmq_##suffix(x); } \
  inline Vec<T> fma(Vec<T> a, Vec<T> b, Vec<T> c) { return vfmaq_##suffix(c, a, b); }
#else
#define MPSX_REAL(T, ...)                                                    \
  inline Vec<T> trunc(Vec<T> x) {                                            \
    return from_lanes<Vec<T>>([&](int i) { return trunc(x[i]); });           \
  }                                                                          \
  inline Vec<T> floor(Vec<T> x) {                                            \
    return from_lanes<Vec<T>>([&](int i) { return floor(x[i]); });           \
  }                                                                          \
  inline Vec<T> fma(Vec<T> a, Vec<T> b, Vec<T> c) {                          \
    return from_lanes<Vec<T>>([&](int i) { return fma(a[i], b[i], c[i]); }); \
  }
#endif
MPSX_REAL(float, ps, f32)
MPSX_REAL(double, pd, f64)
#undef MPSX_REAL

template <Vector Mask>
bool any(Mask mask) {
#if defined(__AVX512F__)
  return _mm512_movepi32_mask(as_type<__m512i>(mask));
#elif defined(__AVX2__)
  return _mm256_movemask_epi8(as_type<__m256i>(mask));
#else
  const auto halves = as_type<Vec<long>>(mask);
  return halves[0] | halves[1];
#endif
}

#if defined(MPSX_X86)
using Register = Vec<long long>;

// Multiplies the low halves of the lanes.
inline Vec<unsigned long> multiply_low(Vec<unsigned long> a, Vec<unsigned long> b) {
  return as_type<decltype(a)>(MPSX_X86(mul_epu32)(as_type<Register>(a), as_type<Register>(b)));
}

inline Vec<unsigned> mulhi(Vec<unsigned> a, Vec<unsigned> b) {
  const auto x = as_type<Vec<unsigned long>>(a), y = as_type<Vec<unsigned long>>(b);
  return as_type<Vec<unsigned>>(multiply_low(x, y) >> 32 |
                                (multiply_low(x >> 32, y >> 32) & ~0xfffffffful));
}

inline Vec<unsigned long> mulhi(Vec<unsigned long> a, Vec<unsigned long> b) {
  const auto middle = multiply_low(a >> 32, b) + (multiply_low(a, b) >> 32);
  const auto other = multiply_low(a, b >> 32) + (middle & 0xfffffffful);
  return multiply_low(a >> 32, b >> 32) + (middle >> 32) + (other >> 32);
}
#else
template <Vector V>
V mulhi(V a, V b) {
  using Double = std::conditional_t<sizeof(Element<V>) == 4, uint64_t, __uint128_t>;
  return from_lanes<V>([&](int i) { return Double(a[i]) * b[i] >> 8 * sizeof(Element<V>); });
}
#endif

#include "metal/math/cast.h"
#include "metal/math/gradients.h"
#include "metal/math/integer_division.h"
#include "metal/math/selection.h"

template <typename V>
struct Lanes<V, std::enable_if_t<Vector<V>>> {
  using Scalar = Element<V>;
  template <typename T>
  using Of = Vec<T, kLanes<V>>;
  // Subtracting zero keeps the sign of -0.
  static V splat(Scalar x) { return x - V{}; }
  template <typename U>
  static V convert(U x) {
    return __builtin_convertvector(x, V);
  }
};

}  // namespace
}  // namespace mpsx::host
