// The elementwise kernel. A thread loads a few vectors, a group's width apart, before it computes.
#pragma once

#include "metal/kernels/memory.h"
#include "metal/kernels/shape.h"
#include "metal/math/selection.h"

// How a functor is applied, to numbers V.
template <typename Op, typename V>
struct Plainly {
  using Value = V;
  template <typename Params>
  static V apply(thread const Launch&, constant Params&, V a, V b, V c) {
    return Op::apply(a, b, c);
  }
};

template <typename Op, typename V>
struct DividingIntegers {
  using Value = V;
  template <typename Params>
  static V apply(thread const Launch& at, constant Params& p, V a, V b, V) {
    if (p.operands[2].kind == kByValue) {
      return Op::apply(a, b, magic_quotient(a, b, MagicDivisor{p.magic_multiplier, p.magic_shift}));
    }
    if (b == 0) report(at, Fault::ZeroDivisor);
    return Op::apply(a, b, truncated_quotient(a, b));
  }
};

// Operands that all have the kernel's dtype, in vectors of N.
template <typename T, int N>
struct Uniform {
  enum { kWidth = N, kLoads = N > 1 ? kVectorLoads : kUnroll };
  using Elements = Pack<T, N>;

  static Elements fetch(Buffer from, constant ElementwiseOperand& operand, long offset) {
    if (operand.kind == kInMemory) return load_pack<T, N>(from, operand.offset + offset);
    Elements elements = {};
    if (operand.kind == kRepeated) {
      const Pack<T, 1> one = load_pack<T, 1>(from, operand.offset + offset);
      MPSX_UNROLL
      for (int i = 0; i < N; ++i) elements.elements[i] = one.elements[0];
    }
    return elements;
  }

  static WideOf<T> number(constant ElementwiseOperand& operand, thread const Elements& from,
                          int i) {
    return operand.kind == kByValue ? from_value<WideOf<T>>(operand.value) : get(from, i);
  }

  static void put(Buffer to, constant ElementwiseOperand& operand, long offset, Elements results) {
    store_pack(to, operand.offset + offset, results);
  }
};

// Operands of any dtypes, which are cast to T and from it.
template <typename T, bool Doubles>
struct Mixed {
  enum { kWidth = 1, kLoads = 1 };
  using Elements = WideOf<T>;

  static Elements fetch(Buffer from, constant ElementwiseOperand& operand, long offset) {
    if (operand.kind == kByValue) return from_value<Elements>(operand.value);
    const Elements x =
        AnyDType<Doubles>::template load<Elements>(from, operand.dtype, operand.offset + offset);
    const Pack<T, 1> rounded = packed<T>(x);
    if (operand.kind == kWide) return x;
    return get(rounded, 0);
  }

  static Elements number(constant ElementwiseOperand&, thread const Elements& from, int) {
    return from;
  }

  static void put(Buffer to, constant ElementwiseOperand& operand, long offset,
                  Pack<T, 1> results) {
    AnyDType<Doubles>::store(to, operand.dtype, operand.offset + offset, get(results, 0));
  }
};

template <typename How, int Inputs, typename T, typename Access, typename Index>
struct Map {
  using Params = ElementwiseParams<Index>;
  using V = typename How::Value;
  using Elements = typename Access::Elements;
  enum { kThreadgroupWords = 1, kWidth = Access::kWidth, kLoads = Access::kLoads };

  static void run(thread const Launch& at, constant Params& p) {
    if (p.is_gated && !load<bool>(at.buffers[4], 0)) return report(at, Fault::ZeroDivisor);
    const Index first = Index(at.group) * (kGroupThreads * kLoads) + at.member;
    Index targets[kLoads];
    Elements inputs[kLoads][3];
    MPSX_UNROLL
    for (int n = 0; n < kLoads; ++n) {
      if (first + n * kGroupThreads >= p.count) continue;
      const Offsets<Index, 4> offsets = locate(p.shape, Index(first + n * kGroupThreads));
      targets[n] = offsets.of[0];
      MPSX_UNROLL
      for (int k = 0; k < Inputs; ++k) {
        inputs[n][k] = Access::fetch(at.buffers[k + 1], p.operands[k + 1], offsets.of[k + 1]);
      }
    }
    MPSX_UNROLL
    for (int n = 0; n < kLoads; ++n) {
      if (first + n * kGroupThreads >= p.count) continue;
      Pack<T, kWidth> results;
      MPSX_UNROLL
      for (int i = 0; i < kWidth; ++i) {
        V x[3] = {};
        MPSX_UNROLL
        for (int k = 0; k < Inputs; ++k) {
          x[k] = cast<V>(Access::number(p.operands[k + 1], inputs[n][k], i));
        }
        set(results, i, How::apply(at, p, x[0], x[1], x[2]));
      }
      Access::put(at.buffers[0], p.operands[0], targets[n], results);
    }
  }
};
