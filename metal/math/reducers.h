// The reductions. A reducer over numbers V has:
//
//   State                   plain fields, all as wide as a number
//   identity()
//   step(state, x, index)   takes in one element; a state meets its elements in rising order
//   combine(a, b)           joins two states, in either order
//   result(state)
//   widen(state)            the same state from a reducer over narrower numbers
#pragma once

#include "metal/math/complex.h"

// Metal has no derived classes, so a reducer that differs only in its steps takes a policy.
struct EveryNumber {
  template <typename V>
  static V term(V x) {
    return x;
  }
};

struct SkippingNan {
  template <typename V>
  static V term(V x) {
    return choose(is_nan(x), splat<V>(0), x);
  }
};

template <typename Terms, typename V>
struct SumOf {
  using State = V;
  static State identity() { return splat<V>(0); }
  static State step(State state, V x, SignedOf<V>) { return state + Terms::term(x); }
  static State combine(State a, State b) { return a + b; }
  static V result(State state) { return state; }
  template <typename S>
  static State widen(S state) {
    return convert<V>(state);
  }
};

// Adds partial sums where no wider type exists, keeping each rounding error (Knuth's two-sum).
template <typename V>
struct CompensatedSum {
  struct State {
    V sum;
    V error;
  };
  static State identity() { return {splat<V>(0), splat<V>(0)}; }
  static State combine(State a, State b) {
    const V sum = a.sum + b.sum;
    const V from_b = sum - a.sum;
    return {sum, a.error + b.error + ((a.sum - (sum - from_b)) + (b.sum - from_b))};
  }
  // An infinite sum makes the error NaN.
  static V result(State state) {
    return choose(is_nan(state.error), state.sum, state.sum + state.error);
  }
  static State widen(V partial) { return {partial, splat<V>(0)}; }
};

// 1 if no element is zero, else 0.
template <typename V>
struct All {
  using State = V;
  static V identity() { return splat<V>(1); }
  static V step(V state, V x, SignedOf<V>) { return combine(state, x); }
  static V combine(V a, V b) { return choose(b == 0, splat<V>(0), a); }
  static V result(V state) { return state; }
  template <typename S>
  static V widen(S state) {
    return convert<V>(state);
  }
};

template <typename V, typename Count = SignedOf<V>>
struct CountNonzero {
  using State = Count;
  static Count identity() { return splat<Count>(0); }
  static Count step(Count state, V x, SignedOf<V>) { return choose(x != 0, state + 1, state); }
  static Count combine(Count a, Count b) { return a + b; }
  static Count result(Count state) { return state; }
  template <typename S>
  static Count widen(S state) {
    return convert<Count>(state);
  }
};

// The sum of squared deviations from the mean (Welford, 1962; Chan, Golub and LeVeque, 1979).
template <typename V>
struct Deviation {
  struct State {
    V count;
    V mean;
    V squares;
  };
  static State identity() { return {splat<V>(0), splat<V>(0), splat<V>(0)}; }
  static State step(State state, V x, SignedOf<V>) {
    // The reciprocal does not wait for the last step's mean.
    const V count = state.count + 1, gap = x - state.mean;
    const V mean = state.mean + gap * (1 / count);
    return {count, mean, state.squares + gap * (x - mean)};
  }
  static State combine(State a, State b) {
    const V count = a.count + b.count, gap = b.mean - a.mean;
    const V share = b.count / choose(count == 0, splat<V>(1), count);
    return {count, a.mean + gap * share, a.squares + b.squares + gap * (gap * (a.count * share))};
  }
  static V result(State state) { return state.squares; }
  static State widen(State state) { return state; }
};

// Orders for the extremes. NaN beats every number.
struct Least {
  template <typename V>
  static V worst() {
    return Limits<V>::highest();
  }
  template <typename V>
  static auto beats(V x, V best) -> decltype(x < best) {
    return !(x >= best) && best == best;
  }
  // Quicker than `beats`, where any NaN will do.
  template <typename V>
  static V pick(V a, V b) {
    return choose(is_nan(b), b, choose(b < a, b, a));
  }
};

struct Greatest {
  template <typename V>
  static V worst() {
    return Limits<V>::lowest();
  }
  template <typename V>
  static auto beats(V x, V best) -> decltype(x < best) {
    return !(x <= best) && best == best;
  }
  template <typename V>
  static V pick(V a, V b) {
    return choose(is_nan(b), b, choose(b > a, b, a));
  }
};

template <typename Order, typename V>
struct Extreme {
  using State = V;
  static V identity() { return Order::template worst<V>(); }
  static V step(V state, V x, SignedOf<V>) { return combine(state, x); }
  static V combine(V a, V b) { return Order::pick(a, b); }
  static V result(V state) { return state; }
  template <typename S>
  static V widen(S state) {
    return convert<V>(state);
  }
};

// The first NaN, else the first of equals.
template <typename Order, typename V, typename Index = SignedOf<V>>
struct ArgExtreme {
  struct State {
    V value;
    Index index;
  };
  // If nothing beats the identity, every element equals it, and the first is the answer.
  static State identity() { return {Order::template worst<V>(), splat<Index>(0)}; }
  static State step(State state, V x, Index index) {
    const auto wins = Order::beats(x, state.value);
    return {choose(wins, x, state.value), choose(wins, index, state.index)};
  }
  static State combine(State a, State b) {
    const auto wins =
        Order::beats(b.value, a.value) || (!Order::beats(a.value, b.value) && b.index < a.index);
    return {choose(wins, b.value, a.value), choose(wins, b.index, a.index)};
  }
  static Index result(State state) { return state.index; }
  template <typename S>
  static State widen(S state) {
    return {convert<V>(state.value), convert<Index>(state.index)};
  }
};

// The extreme and how many elements reach it; they share its gradient.
template <typename Order, typename V>
struct Ties {
  struct State {
    V value;
    V count;
  };
  static State identity() { return {Order::template worst<V>(), splat<V>(0)}; }
  static State step(State state, V x, SignedOf<V>) { return combine(state, {x, splat<V>(1)}); }
  static State combine(State a, State b) {
    const auto b_wins = Order::beats(b.value, a.value);
    const V tied = choose(Order::beats(a.value, b.value), a.count, a.count + b.count);
    return {choose(b_wins, b.value, a.value), choose(b_wins, b.count, tied)};
  }
  static V result(State state) { return state.value; }
  template <typename S>
  static State widen(S state) {
    return {convert<V>(state.value), convert<V>(state.count)};
  }
};

template <typename V>
using Sum = SumOf<EveryNumber, V>;
template <typename V>
using NanSum = SumOf<SkippingNan, V>;
template <typename V>
using Min = Extreme<Least, V>;
template <typename V>
using Max = Extreme<Greatest, V>;
template <typename V>
using ArgMin = ArgExtreme<Least, V>;
template <typename V>
using ArgMax = ArgExtreme<Greatest, V>;
template <typename V>
using MinTies = Ties<Least, V>;
template <typename V>
using MaxTies = Ties<Greatest, V>;
