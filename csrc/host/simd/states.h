// Treats any reducer's state as a list of equally wide fields.
#pragma once

#include "csrc/host/simd/memory.h"

namespace mpsx::host {
namespace {

// Calls f(index, field, the same field of each other state...) for each field of a state.
template <typename F, typename S, typename... Others>
void for_each_field(F f, S& state, Others&... others) {
  if constexpr (!std::is_class_v<S>) {
    f(0, state, others...);
  } else if constexpr (requires { S{{}, {}, {}}; }) {
    const auto field = []<int K>(auto& of) -> auto& {
      auto& [first, second, third] = of;
      if constexpr (K == 0) return first;
      if constexpr (K == 1) return second;
      if constexpr (K == 2) return third;
    };
    f(0, field.template operator()<0>(state), field.template operator()<0>(others)...);
    f(1, field.template operator()<1>(state), field.template operator()<1>(others)...);
    f(2, field.template operator()<2>(state), field.template operator()<2>(others)...);
  } else {
    const auto field = []<int K>(auto& of) -> auto& {
      auto& [first, second] = of;
      if constexpr (K == 0) return first;
      if constexpr (K == 1) return second;
    };
    f(0, field.template operator()<0>(state), field.template operator()<0>(others)...);
    f(1, field.template operator()<1>(state), field.template operator()<1>(others)...);
  }
}

// The states from `position` on: a vector's worth, or one if S holds scalars.
template <typename S>
S load_state(const States& states, int64_t position) {
  S state;
  for_each_field(
      [&]<typename F>(int k, F& field) {
        field = read<F>(states.field[k] + position * sizeof(ScalarOf<F>));
      },
      state);
  return state;
}

// One state, in every lane.
template <typename S>
S splat_state(const States& states, int64_t position) {
  S state;
  for_each_field(
      [&]<typename F>(int k, F& field) {
        field = splat<F>(read<Element<F>>(states.field[k] + position * sizeof(Element<F>)));
      },
      state);
  return state;
}

template <typename S>
void store_state(States& states, int64_t position, S state) {
  for_each_field(
      [&]<typename F>(int k, F& field) {
        write(states.field[k] + position * sizeof(ScalarOf<F>), field);
      },
      state);
}

template <typename Mask, typename S>
S choose_state(Mask mask, S yes, S no) {
  for_each_field([&](int, auto& a, auto& b) { a = choose(mask, a, b); }, yes, no);
  return yes;
}

template <auto Pick, typename S>
S shuffle_states(S first, S second) {
  for_each_field([](int, auto& a, auto& b) { a = shuffle<Pick>(a, b); }, first, second);
  return first;
}

}  // namespace
}  // namespace mpsx::host
