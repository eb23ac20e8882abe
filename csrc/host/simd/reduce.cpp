// The two reduction loops, rows and columns, and the totals that join their pieces.
#include "csrc/host/simd/states.h"

namespace mpsx::host {
namespace {

// Sums add this many numbers in sequence, then that many of the results, and then go to a total.
// Stock CPU's cascade has 16 to a level, so it rounds more.
constexpr int64_t kCascade = 8;
// Independent states, to cover the latency of a step.
constexpr int kChains = 4;

template <ReduceOp Op, template <typename> class Reducer, DType D>
struct Loops {
  using T = TypeOf<D>;
  static constexpr DType kLane = lane_dtype(Op, D);
  using V = Pack<TypeOf<kLane>>;
  using R = Reducer<V>;
  using State = typename R::State;
  using Index = SignedOf<V>;
  static constexpr int64_t W = kWidth<V>;
  static constexpr int64_t kStep = W * sizeof(T);
  // Only floating-point sums lose anything by a long sequence.
  static constexpr bool kRounds = is_sum(Op) && !contains(kExact, D);

  static Index index_at(int64_t i) { return lane_numbers<Index>() + Element<Index>(i); }

  // A piece of a row, of which each lane holds a part.
  static State reduce_row(const char* row, int64_t length, const Runs& runs) {
    State state = R::identity();
    int64_t i = 0;
    while (length - i >= kChains * W) {
      State chains[kChains];
      for (State& chain : chains) chain = R::identity();
      const int64_t most = (length - i) / (kChains * W);
      Index index = index_at(i);
      for (int64_t n = kRounds && most > kCascade ? kCascade : most; n > 0; --n) {
        if (runs.prefetches) prefetch_span<kChains * kStep>(row + i * sizeof(T), kPrefetchBytes);
#pragma GCC unroll 4
        for (State& chain : chains) {
          chain = R::step(chain, load<T, V>(row + i * sizeof(T)), index);
          index += Element<Index>(W);
          i += W;
        }
      }
      state = R::combine(
          state, R::combine(R::combine(chains[0], chains[1]), R::combine(chains[2], chains[3])));
    }
    for (; length - i >= W; i += W) {
      prefetch(row + i * sizeof(T), kPrefetchBytes);
      state = R::step(state, load<T, V>(row + i * sizeof(T)), index_at(i));
    }
    if (i == length) return state;
    const char* rest = row + i * sizeof(T);
    return take_some(state, rest, load_at_least<T, V>(rest, length - i, runs.limit), length - i, i);
  }

  static State take_some(State state, const char* from, V x, int64_t count, int64_t first) {
    prefetch(from, kPrefetchBytes);
    return choose_state(lane_numbers<Index>() < Element<Index>(count),
                        R::step(state, x, index_at(first)), state);
  }

  // Halves the lanes of two states into one. W rows become one vector of results in W - 1 of
  // these, far fewer than reducing each across its lanes.
  static State fold(State a, State b) {
    return R::combine(shuffle_states<every_other<0>>(a, b), shuffle_states<every_other<1>>(a, b));
  }

  template <int64_t Count, typename Row>
  static State fold_rows(Row row, int64_t first) {
    if constexpr (Count == 1) {
      return row(first);
    } else {
      const State left = fold_rows<Count / 2>(row, first);
      return fold(left, fold_rows<Count / 2>(row, first + Count / 2));
    }
  }

  // Whether one load takes each of the next W rows.
  static bool are_short(const int64_t* start, const int64_t* length, int64_t room) {
    Vec<long> spare = {};
    for (int64_t i = 0; i < W; i += kLanes<Vec<long>>) {
      spare |= (long(W) - read<Vec<long>>(length + i)) |
               (long(room - kStep) - read<Vec<long>>(start + i));
    }
    return !any(spare < 0);
  }

  static void rows(const Runs& runs, States& states, int64_t first_state) {
    for (int64_t first = 0; first < runs.count; first += W) {
      const int64_t count = runs.count - first < W ? runs.count - first : W;
      const int64_t* start = runs.start + first;
      const int64_t* length = runs.length + first;
      State parts[W];
      if (count == W && are_short(start, length, runs.limit - runs.base)) {
#pragma GCC unroll 4
        for (int64_t i = 0; i < W; ++i) {
          const char* row = runs.base + start[i];
          parts[i] = take_some(R::identity(), row, load<T, V>(row), length[i], 0);
        }
      } else {
        for (int64_t i = 0; i < count; ++i) {
          parts[i] = reduce_row(runs.base + start[i], length[i], runs);
        }
      }
      for (int64_t i = count; i < W; ++i) parts[i] = R::identity();
      store_state(states, first_state + first,
                  fold_rows<W>([&](int64_t i) { return parts[i]; }, 0));
    }
  }

  // Takes rows [first, last) of `Count` neighbouring vectors into their states.
  template <int Count, typename Load>
  static void sweep(const char* from, const Runs& runs, int64_t first, int64_t last, States& states,
                    int64_t position, Load load_vector) {
    const int64_t next_sweep = kCascade * runs.row_stride;
    const int64_t ahead = next_sweep > kPrefetchBytes ? next_sweep : kPrefetchBytes;
    State chains[Count];
#pragma GCC unroll 4
    for (int k = 0; k < Count; ++k) {
      chains[k] =
          kRounds || first == 0 ? R::identity() : load_state<State>(states, position + k * W);
    }
    for (int64_t row = first; row < last; ++row, from += runs.row_stride) {
      if (runs.prefetches) prefetch_span<Count * kStep>(from, ahead);
#pragma GCC unroll 4
      for (int k = 0; k < Count; ++k) {
        chains[k] = R::step(chains[k], load_vector(from + k * kStep), splat<Index>(row));
      }
    }
#pragma GCC unroll 4
    for (int k = 0; k < Count; ++k) {
      if (kRounds && first > 0) {
        chains[k] = R::combine(load_state<State>(states, position + k * W), chains[k]);
      }
      store_state(states, position + k * W, chains[k]);
    }
  }

  // A few rows at a time, left to right, so that the prefetcher can follow each of them.
  static void columns(const Runs& runs, States& states, int64_t position) {
    const int64_t width = runs.width, stride = runs.row_stride;
    const auto whole = [](const char* from) { return load<T, V>(from); };
    const auto tail = [&](const char* from) {
      return load_at_least<T, V>(from, width % W, runs.limit);
    };
    for (int64_t run = 0; run < runs.count; ++run, position += width) {
      const int64_t length = runs.length[run];
      int64_t first = 0;
      do {
        const int64_t last = length - first > kCascade ? first + kCascade : length;
        const char* row = runs.base + runs.start[run] + first * stride;
        int64_t i = 0;
        for (; width - i >= kChains * W; i += kChains * W) {
          sweep<kChains>(row + i * sizeof(T), runs, first, last, states, position + i, whole);
        }
        for (; width - i >= W; i += W) {
          sweep<1>(row + i * sizeof(T), runs, first, last, states, position + i, whole);
        }
        if (i < width) sweep<1>(row + i * sizeof(T), runs, first, last, states, position + i, tail);
        first = last;
      } while (first < length);
    }
  }

  MPSX_KERNEL static void reduce(const Runs& shared, States& states, int64_t first_state) {
    const Runs runs = shared;  // A copy cannot alias the states.
    if (runs.width == 1 && runs.row_stride == sizeof(T)) return rows(runs, states, first_state);
    columns(runs, states, first_state);
  }

  static constexpr DType kResult =
      gives_integer(Op) ? (size_of(kLane) == 4 ? DType::Int : DType::Long) : kLane;

  MPSX_KERNEL static void finish(const States& states, int64_t count, void* results) {
    for_each_vector<V>(count, [&](int64_t i, auto some) {
      store<TypeOf<kResult>>(static_cast<char*>(results) + i * size_of(kResult),
                             R::result(load_state<State>(states, i)), some);
    });
  }
};

constexpr DType total_dtype(DType lane) {
  if (contains(kReals, lane)) return DType::Double;
  if (contains(kComplexes, lane)) return DType::ComplexDouble;
  return lane == DType::Int ? DType::Long : lane;
}

template <ReduceOp Op, template <typename> class Reducer, DType Lane>
struct Totals {
  static constexpr DType kWide = total_dtype(Lane);
  static constexpr bool kCompensates = is_sum(Op) && kWide == Lane && Lane != DType::UInt64;
  static constexpr DType kResult = gives_integer(Op) ? DType::Long : kWide;
  using Narrow = Reducer<TypeOf<Lane>>;
  using R = std::conditional_t<kCompensates, CompensatedSum<TypeOf<kWide>>, Reducer<TypeOf<kWide>>>;
  using Total = typename R::State;
  static_assert(sizeof(Total) <= ReduceKernels::kMaxTotalBytes);

  static void clear(void* totals, int64_t count) {
    for (int64_t i = 0; i < count; ++i) static_cast<Total*>(totals)[i] = R::identity();
  }

  MPSX_KERNEL static void absorb(void* to, const States& states, int64_t groups, int64_t count,
                                 IndexMap map) {
    Total* __restrict totals = static_cast<Total*>(to);
    const auto piece = [&](int64_t group, int64_t i) {
      Total total = R::widen(load_state<typename Narrow::State>(states, group * count + i));
      if constexpr (gives_index(Op)) {
        total.index = map.first + group * map.per_group + total.index * map.per_row;
      }
      return total;
    };
    if (count < groups) {
      for (int64_t i = 0; i < count; ++i) {
        Total total = totals[i];
        for (int64_t group = 0; group < groups; ++group) total = R::combine(total, piece(group, i));
        totals[i] = total;
      }
    } else {
      for (int64_t group = 0; group < groups; ++group) {
        for (int64_t i = 0; i < count; ++i) totals[i] = R::combine(totals[i], piece(group, i));
      }
    }
  }

  static void merge(void* to, const void* more, int64_t count) {
    Total* __restrict totals = static_cast<Total*>(to);
    for (int64_t i = 0; i < count; ++i) {
      totals[i] = R::combine(totals[i], static_cast<const Total*>(more)[i]);
    }
  }

  static void finish(const void* totals, int64_t count, void* results) {
    for (int64_t i = 0; i < count; ++i) {
      static_cast<TypeOf<kResult>*>(results)[i] = R::result(static_cast<const Total*>(totals)[i]);
    }
  }

  static void narrow(const void* totals, int64_t count, States& states) {
    for (int64_t i = 0; i < count; ++i) {
      const Total total = static_cast<const Total*>(totals)[i];
      if constexpr (kCompensates) {
        store_state(states, i, R::result(total));
      } else {
        store_state(states, i, Narrow::widen(total));
      }
    }
  }
};

template <ReduceOp Op, template <typename> class Reducer, DType D>
ReduceKernels make_kernels() {
  using L = Loops<Op, Reducer, D>;
  using Wide = Totals<Op, Reducer, L::kLane>;
  // Other reducers could take any length; these keep pieces small enough to share among threads.
  constexpr int64_t kExactRowPiece = 16384, kExactColumnPiece = 512;
  return {.row_piece = L::kRounds ? kCascade * kCascade * kChains * L::W : kExactRowPiece,
          .column_piece = L::kRounds ? kCascade * kCascade : kExactColumnPiece,
          .total_bytes = sizeof(typename Wide::Total),
          .result = L::kResult,
          .total_result = Wide::kResult,
          .reduce = L::reduce,
          .finish = L::finish,
          .clear = Wide::clear,
          .absorb = Wide::absorb,
          .merge = Wide::merge,
          .finish_totals = Wide::finish,
          .narrow_totals = Wide::narrow};
}

}  // namespace

void MPSX_ISA::add_reduce_kernels(Kernels& table) {
#define X(name, dtypes)                                                                  \
  for_each_dtype<dtypes>([&]<DType D> {                                                  \
    table.reduce[int(ReduceOp::name)][int(D)] = make_kernels<ReduceOp::name, name, D>(); \
  });
  MPSX_REDUCE_OPS(X)
#undef X
}

}  // namespace mpsx::host
