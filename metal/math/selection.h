// Elementwise operators that compare or pick, and so never round. A truth is 1 or 0.
#pragma once

#include "metal/math/reducers.h"

struct Copy {
  template <typename V>
  static V apply(V a, V, V) {
    return a;
  }
};

template <typename V, typename Mask>
inline V truth(Mask mask) {
  return choose(mask, splat<V>(1), splat<V>(0));
}

struct Equal {
  template <typename V>
  static V apply(V a, V b, V) {
    return truth<V>(a == b);
  }
};

struct NotEqual {
  template <typename V>
  static V apply(V a, V b, V) {
    return truth<V>(a != b);
  }
};

struct Less {
  template <typename V>
  static V apply(V a, V b, V) {
    return truth<V>(a < b);
  }
};

struct LessOrEqual {
  template <typename V>
  static V apply(V a, V b, V) {
    return truth<V>(a <= b);
  }
};

struct Minimum {
  template <typename V>
  static V apply(V a, V b, V) {
    return Least::pick(a, b);
  }
};

struct Maximum {
  template <typename V>
  static V apply(V a, V b, V) {
    return Greatest::pick(a, b);
  }
};

struct Clamp {
  template <typename V>
  static V apply(V a, V low, V high) {
    return Minimum::apply(Maximum::apply(a, low, a), high, a);
  }
};

struct Where {
  template <typename V>
  static V apply(V yes, V no, V condition) {
    return choose(condition != 0, yes, no);
  }
};

struct ThresholdGradient {
  template <typename V>
  static V apply(V x, V grad, V threshold) {
    return choose(x <= threshold, splat<V>(0), grad);
  }
};
