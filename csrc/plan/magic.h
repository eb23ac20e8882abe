// The constants that `divide_by_magic` (metal/math/integer_division.h) divides with.
#pragma once

#include <cstdint>

namespace mpsx {

struct Magic {
  uint64_t multiplier = 0;
  int shift = 0;
};

// For words of 32 or 64 bits, and a divisor from 1 to 2^(bits - 1).
inline Magic magic_for(uint64_t divisor, int bits) {
  const int shift = divisor == 1 ? 0 : 64 - __builtin_clzll(divisor - 1);
  const __uint128_t excess = (uint64_t(1) << shift) - divisor;
  return {uint64_t((excess << bits) / divisor) + 1, shift};
}

}  // namespace mpsx
