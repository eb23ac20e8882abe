// How threads pass values to each other. Every thread of the group must reach each of these calls.
#pragma once

#include "metal/kernels/memory.h"

// Metal shuffles nothing wider than 32 bits, so any value goes a word at a time.
template <typename T>
union Words {
  enum { kCount = (sizeof(T) + 3) / 4 };
  T value;
  uint words[kCount];
};

template <typename T>
inline T shuffle(T value, uint lane) {
  Words<T> x = {value};
  MPSX_UNROLL
  for (int i = 0; i < Words<T>::kCount; ++i) x.words[i] = shuffle_word(x.words[i], lane);
  return x.value;
}

// Threadgroup memory holds a word of every thread's value before the next word of any, so that
// neighbours use different banks.
template <typename T>
inline void post(thread const Launch& at, T value) {
  const Words<T> x = {value};
  MPSX_UNROLL
  for (int i = 0; i < Words<T>::kCount; ++i) {
    watch_threadgroup(i * kGroupThreads + at.member, true);
    at.words[i * kGroupThreads + at.member] = x.words[i];
  }
}

template <typename T>
inline T posted_by(thread const Launch& at, uint member) {
  Words<T> x;
  MPSX_UNROLL
  for (int i = 0; i < Words<T>::kCount; ++i) {
    watch_threadgroup(i * kGroupThreads + member, false);
    x.words[i] = at.words[i * kGroupThreads + member];
  }
  return x.value;
}

// Combines the states of the threads whose numbers differ only in bits [low, high), which is at
// most 5. Each of them gets the result.
template <typename R>
inline typename R::State join_lanes(thread const Launch& at, typename R::State state, uint low,
                                    uint high) {
  for (uint bit = low; bit < high; ++bit) {
    state = R::combine(state, shuffle(state, (at.member ^ (1u << bit)) % kSimdLanes));
  }
  return state;
}

// The same for any bits, but only the first of the threads gets the result.
template <typename R>
inline typename R::State join_team(thread const Launch& at, typename R::State state, uint low,
                                   uint high) {
  const uint lane_bits = 5;
  state = join_lanes<R>(at, state, low, high < lane_bits ? high : lane_bits);
  const uint first = low > lane_bits ? low : lane_bits;
  if (high <= first) return state;
  post(at, state);
  barrier();
  if ((at.member & ((1u << high) - (1u << low))) == 0) {
    for (uint other = 1u << first; other < 1u << high; other += 1u << first) {
      state = R::combine(state, posted_by<typename R::State>(at, at.member + other));
    }
  }
  barrier();
  return state;
}
