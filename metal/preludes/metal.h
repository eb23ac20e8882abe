// What the kernels take from their target, for Apple's compiler.
#pragma once

#include <metal_stdlib>

// The exact remainders and compensated sums need every rounding where the source has it. The first
// is Apple's spelling, which a compiler too old for it ignores.
#pragma METAL fp contract(off)
#pragma clang fp contract(off)

#define MPSX_HAS_DOUBLE 0
#define MPSX_UNROLL _Pragma("clang loop unroll(full)")

namespace mpsx {

using metal::abs;
using metal::any;
using metal::copysign;
using metal::floor;
using metal::fma;
using metal::sqrt;
using metal::trunc;

inline uint mulhi(uint a, uint b) { return metal::mulhi(a, b); }

inline ulong mulhi(ulong a, ulong b) {
  const ulong low = 0xfffffffful;
  const ulong middle = (a >> 32) * (b & low) + (((a & low) * (b & low)) >> 32);
  const ulong other = (a & low) * (b >> 32) + (middle & low);
  return (a >> 32) * (b >> 32) + (middle >> 32) + (other >> 32);
}

inline uint shuffle_word(uint word, uint lane) { return metal::simd_shuffle(word, ushort(lane)); }
inline void barrier() { metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup); }

// It is relaxed, and may fail for no reason. Metal has none for 64 bits.
inline bool compare_exchange(device uint* at, thread uint& expected, uint desired) {
  return metal::atomic_compare_exchange_weak_explicit(
      reinterpret_cast<device metal::atomic_uint*>(at), &expected, desired,
      metal::memory_order_relaxed, metal::memory_order_relaxed);
}

inline void watch_buffer(uint, long, uint) {}
inline void watch_threadgroup(uint, bool) {}

}  // namespace mpsx
