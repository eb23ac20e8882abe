// The CPU generator's own stream of numbers, made a block at a time in loops that vectorise.
#include "csrc/host/simd/vector.h"

namespace mpsx::host {
namespace {

constexpr int kWords = Twister::kWords, kShift = 397;

// The recurrence and tempering of MT19937 (Matsumoto and Nishimura, 1998).
inline uint32_t next_word(uint32_t word, uint32_t following, uint32_t far) {
  const uint32_t joined = (word & 0x80000000u) | (following & 0x7fffffffu);
  return far ^ joined >> 1 ^ (-(joined & 1) & 0x9908b0dfu);
}

inline uint32_t tempered(uint32_t x) {
  x ^= x >> 11;
  x ^= x << 7 & 0x9d2c5680u;
  x ^= x << 15 & 0xefc60000u;
  return x ^ x >> 18;
}

void advance(uint32_t* words) {
  int i = 0;
  for (; i < kWords - kShift; ++i) words[i] = next_word(words[i], words[i + 1], words[i + kShift]);
  for (; i < kWords - 1; ++i)
    words[i] = next_word(words[i], words[i + 1], words[i + kShift - kWords]);
  words[i] = next_word(words[i], words[0], words[kShift - 1]);
}

void draw_words(Twister& twister, uint32_t* __restrict to, int64_t count) {
  while (count > 0) {
    if (twister.used == kWords) {
      advance(twister.words);
      twister.used = 0;
    }
    const int some = count < kWords - twister.used ? count : kWords - twister.used;
    const uint32_t* from = twister.words + twister.used;
    for (int i = 0; i < some; ++i) to[i] = tempered(from[i]);
    twister.used += some;
    to += some;
    count -= some;
  }
}

// Each draw takes 53 bits of two words, the high one first.
void draw_below(Twister& twister, bool* __restrict to, int64_t count, int64_t threshold) {
  uint32_t words[2 * kMaxDraws];
  draw_words(twister, words, 2 * count);
  const uint32_t high = threshold >> 32, low = threshold;
  for (int64_t i = 0; i < count; ++i) {
    const uint32_t first = words[2 * i] & 0x1fffff, second = words[2 * i + 1];
    to[i] = first < high + (second < low);
  }
}

}  // namespace

void MPSX_ISA::add_random_kernels(Kernels& table) { table.draw_below = draw_below; }

}  // namespace mpsx::host
