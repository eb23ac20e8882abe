// Reduces a run of elements, for the dense and the segment kernels alike.
#pragma once

#include "metal/kernels/memory.h"
#include "metal/kernels/shape.h"
#include "metal/math/reducers.h"

// A few elements at a time go into a state of `Steps`, and those go into a state of `Totals`. For
// sums that is a compensated one, so their error does not grow with the length.
template <typename V, typename StepsType, typename TotalsType>
struct Accumulator {
  using Value = V;
  using Steps = StepsType;
  using Totals = TotalsType;
};

// Elements of type T. A load takes `Along` of one run, or one each of `Across` neighbouring runs.
template <typename T, int Along, int Across>
struct Typed {
  using Element = T;
  enum { kAlong = Along, kAcross = Across, kLoads = kUnroll };
  template <int N>
  static Pack<T, N> fetch(Buffer from, int, long element) {
    return load_pack<T, N>(from, element);
  }
};

// Elements of any dtype, cast to T.
template <typename T, bool Doubles>
struct Converted {
  using Element = T;
  enum { kAlong = 1, kAcross = 1, kLoads = 1 };
  template <int N>
  static Pack<T, 1> fetch(Buffer from, int dtype, long element) {
    return packed<T>(AnyDType<Doubles>::template load<WideOf<T>>(from, dtype, element));
  }
};

// One lane's share of a run: every `lanes`th load.
template <typename Index>
struct Run {
  Buffer buffer;
  int dtype;
  long start;
  long stride;
  Index length;
  Index lane;
  Index lanes;
  // Where its elements stand in an arg-reduction's index.
  Index first_index;
  Index index_stride;
};

// Cuts a run into vectors, and the elements before and after them. Buffers start on a vector.
template <int Along, typename Index>
struct Cut {
  explicit Cut(thread const Run<Index>& run)
      : head(lesser(Index(ulong(-run.start) % Along), run.length)),
        vectors((run.length - head) / Along),
        loose(run.length - vectors * Along) {}

  Index loose_position(Index i) const { return i < head ? i : i + vectors * Along; }

  const Index head;
  const Index vectors;
  const Index loose;
};

template <typename A, typename Source, typename Index>
struct RunReducer {
  using T = typename Source::Element;
  using V = typename A::Value;
  using Steps = typename A::Steps;
  using Totals = typename A::Totals;
  using Total = typename Totals::State;
  enum { kAlong = Source::kAlong, kAcross = Source::kAcross, kWidth = kAlong * kAcross };

  static void clear(thread Total* totals) {
    MPSX_UNROLL
    for (int c = 0; c < kAcross; ++c) totals[c] = Totals::identity();
  }

  // Takes `Loads` loads, `step` elements apart.
  template <int Loads, int Along>
  static void take(thread Total* totals, thread const Run<Index>& run, Index position, Index step) {
    Pack<T, Along * kAcross> packs[Loads];
    MPSX_UNROLL
    for (int n = 0; n < Loads; ++n) {
      const long element = long(position + n * step) * (kAlong > 1 ? 1 : run.stride);
      packs[n] =
          Source::template fetch<Along * kAcross>(run.buffer, run.dtype, run.start + element);
    }
    MPSX_UNROLL
    for (int c = 0; c < kAcross; ++c) {
      typename Steps::State state = Steps::identity();
      MPSX_UNROLL
      for (int n = 0; n < Loads; ++n) {
        MPSX_UNROLL
        for (int i = 0; i < Along; ++i) {
          const Index index = run.first_index + (position + n * step + i) * run.index_stride;
          state = Steps::step(state, cast<V>(get(packs[n], c + i)), index);
        }
      }
      totals[c] = Totals::combine(totals[c], Totals::widen(state));
    }
  }

  static void add(thread Total* totals, thread const Run<Index>& run) {
    const Cut<kAlong, Index> cut(run);
    Index i = run.lane;
    if (Source::kLoads > 1) {
      for (; i + (Source::kLoads - 1) * run.lanes < cut.vectors; i += Source::kLoads * run.lanes) {
        take<Source::kLoads, kAlong>(totals, run, cut.head + i * kAlong, run.lanes * kAlong);
      }
    }
    for (; i < cut.vectors; i += run.lanes) take<1, kAlong>(totals, run, cut.head + i * kAlong, 0);
    if (kAlong > 1) {
      for (i = run.lane; i < cut.loose; i += run.lanes)
        take<1, 1>(totals, run, cut.loose_position(i), 0);
    }
  }
};
