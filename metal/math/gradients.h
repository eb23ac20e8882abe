// The gradients of segment reductions. Each has:
//
//   Reducer, reads_data()            the summary of a segment that it needs, if any
//   prepare(state, grad, initial)    once per segment; with no `initial`, the reduction's identity
//   apply(prepared, x)               the gradient of one element
#pragma once

#include "metal/math/product.h"
#include "metal/math/reducers.h"

// Serves the mean too, whose `grad` arrives divided by the length.
template <typename V>
struct SumGradient {
  using Reducer = Sum<V>;
  static constexpr bool reads_data() { return false; }
  static V prepare(V, V grad, V) { return grad; }
  static V apply(V prepared, V) { return prepared; }
};

template <typename Order, typename V>
struct ExtremeGradient {
  using Reducer = Ties<Order, V>;
  using State = typename Reducer::State;
  static constexpr bool reads_data() { return true; }
  // `initial` can take the whole gradient away from the elements, but never shares it.
  static State prepare(State state, V grad, V initial) {
    return {Extreme<Order, V>::combine(state.value, initial), grad / state.count};
  }
  static V apply(State prepared, V x) {
    return choose(x == prepared.value || is_nan(x), prepared.count, splat<V>(0));
  }
};

template <typename V>
struct ProductGradient {
  using Reducer = Product<V>;
  using State = typename Reducer::State;
  static constexpr bool reads_data() { return true; }
  static State prepare(State state, V grad, V initial) {
    return Reducer::combine(Reducer::combine(state, Reducer::factor(initial)),
                            Reducer::factor(grad));
  }
  static V apply(State prepared, V x) { return Reducer::without(prepared, x); }
};

template <typename V>
using MinGradient = ExtremeGradient<Least, V>;
template <typename V>
using MaxGradient = ExtremeGradient<Greatest, V>;
