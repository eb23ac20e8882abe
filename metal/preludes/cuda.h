// What the kernels take from their target, for NVRTC. It declares the math functions itself.
#pragma once

#define MPSX_UNROLL _Pragma("unroll")
#define MPSX_MEMCPY memcpy

namespace mpsx {

inline unsigned short float_to_half(float x) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}

inline float half_to_float(unsigned short bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}

inline unsigned mulhi(unsigned a, unsigned b) { return __umulhi(a, b); }
inline unsigned long mulhi(unsigned long a, unsigned long b) { return __umul64hi(a, b); }

inline unsigned shuffle_word(unsigned word, unsigned lane) { return __shfl_sync(~0u, word, lane); }
inline void barrier() { __syncthreads(); }

inline unsigned swap_if(unsigned* at, unsigned expected, unsigned desired) {
  return atomicCAS(at, expected, desired);
}
inline unsigned long swap_if(unsigned long* at, unsigned long expected, unsigned long desired) {
  using Word = unsigned long long;
  return atomicCAS(reinterpret_cast<Word*>(at), Word(expected), Word(desired));
}

template <typename Word>
inline bool compare_exchange(Word* at, Word& expected, Word desired) {
  const Word wanted = expected;
  expected = swap_if(at, wanted, desired);
  return expected == wanted;
}

inline void watch_buffer(unsigned, long, unsigned) {}
inline void watch_threadgroup(unsigned, bool) {}

}  // namespace mpsx

#include "metal/preludes/cpp.h"
