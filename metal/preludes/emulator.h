// What the kernels take from their target, for the system's C++ compiler. It includes no standard
// header, which would take longer to compile than a kernel.
#pragma once

#include "metal/preludes/emulator_calls.h"

#define MPSX_UNROLL
#define MPSX_MEMCPY __builtin_memcpy

namespace mpsx {

#define MPSX_REAL(T, f)                                                     \
  inline T abs(T x) { return __builtin_fabs##f(x); }                        \
  inline T trunc(T x) { return __builtin_trunc##f(x); }                     \
  inline T floor(T x) { return __builtin_floor##f(x); }                     \
  inline T sqrt(T x) { return __builtin_sqrt##f(x); }                       \
  inline T copysign(T x, T sign) { return __builtin_copysign##f(x, sign); } \
  inline T fma(T a, T b, T c) { return __builtin_fma##f(a, b, c); }
MPSX_REAL(float, f)
MPSX_REAL(double, )

inline float half_to_float(unsigned short bits) {
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  const float special = fraction ? __builtin_nanf("") : __builtin_inff();
  const float size =
      exponent == 0 ? fraction * 0x1p-24f : (1024 + fraction) * 0x1p-25f * (1u << exponent);
  return copysign(exponent == 31 ? special : size, bits >> 15 ? -1.0f : 1.0f);
}

inline unsigned short float_to_half(float x) {
  const unsigned sign = __builtin_signbit(x) ? 0x8000 : 0;
  if (!(abs(x) < 65520)) return sign | (x != x ? 0x7e00 : 0x7c00);
  const int exponent = abs(x) < 0x1p-14f ? -14 : __builtin_ilogbf(x);
  // Rounding up to the next power of two carries into the exponent, as it should.
  const int fraction = __builtin_rintf(abs(x) * 0x1p-5f * (1u << (15 - exponent)));
  return sign | (((exponent + 14) << 10) + fraction);
}

inline unsigned mulhi(unsigned a, unsigned b) { return (unsigned long)a * b >> 32; }
inline unsigned long mulhi(unsigned long a, unsigned long b) { return __uint128_t(a) * b >> 64; }

template <typename Word>
inline bool compare_exchange(Word* at, Word& expected, Word desired) {
  return __atomic_compare_exchange_n(at, &expected, desired, true, __ATOMIC_RELAXED,
                                     __ATOMIC_RELAXED);
}

// The emulator runs one launch at a time.
static const EmulatedLaunch* launch;

inline unsigned shuffle_word(unsigned word, unsigned lane) {
  return launch->shuffle_word(word, lane);
}
inline void barrier() { launch->barrier(); }
inline void watch_threadgroup(unsigned word, bool writes) {
  launch->watch_threadgroup(word, writes);
}

// Every access must be inside its buffer, and aligned as a GPU needs it.
inline void watch_buffer(unsigned slot, long offset, unsigned bytes) {
  const bool is_vector = bytes <= 16 && (bytes & (bytes - 1)) == 0;
  if (offset < 0 || offset + bytes > launch->extents[slot] ||
      (is_vector && ((unsigned long)launch->buffers[slot] + offset) % bytes != 0)) {
    launch->bad_access(slot, offset, bytes);
  }
}

}  // namespace mpsx

#include "metal/preludes/cpp.h"
