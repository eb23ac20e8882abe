// Segment reductions and their gradients, balanced by elements.
//
// A span is a segment, or the rows before or after them all. One team takes each short span whole.
// A longer one is cut at every multiple of `piece` rows; a team takes each piece, the first with
// the rows before it. The pieces' totals are joined by a tree, and a gradient is then spread by
// piece.
#pragma once

#include "metal/kernels/runs.h"
#include "metal/kernels/teams.h"
#include "metal/math/gradients.h"

struct Span {
  long index;
  long start;
  long length;
};

// Bad bounds may have made starts that fall.
inline Span span_at(thread const Launch& at, constant SegmentParams& p, long batch, long index) {
  const long first = batch * (p.segments + 3) + index;
  const long start = read<long>(at.buffers[1], first);
  return {index, start, greater(0l, read<long>(at.buffers[1], first + 1) - start)};
}

inline bool is_segment(constant SegmentParams& p, Span span) {
  return span.index > 0 && span.index <= p.segments;
}

inline bool is_long(constant SegmentParams& p, Span span) {
  return span.length > 1l << p.piece_bits;
}

// The first piece that starts at this row or later.
inline long piece_from(constant SegmentParams& p, long row) {
  return (row + (1l << p.piece_bits) - 1) >> p.piece_bits;
}

// The span that holds a piece's first row, if it is long; else an empty one.
inline Span owner_of(thread const Launch& at, constant SegmentParams& p, long batch, long piece) {
  const Span span =
      span_at(at, p, batch, read<long>(at.buffers[4], batch * long(p.units.size) + piece));
  const long row = piece << p.piece_bits;
  const bool owns = is_long(p, span) && span.start <= row && row < span.start + span.length;
  return owns ? span : Span{0, 0, 0};
}

inline long total_at(constant SegmentParams& p, long batch, long piece, long column) {
  return p.totals_offset + (batch * long(p.units.size) + piece) * p.width + column;
}

// A thread for each piece.
struct FindOwners {
  using Params = SegmentParams;
  enum { kThreadgroupWords = 1 };

  static void run(thread const Launch& at, constant Params& p) {
    ulong piece = thread_number(at);
    const long batch = long(divide(piece, p.units)), row = long(piece) << p.piece_bits;
    if (batch >= p.batches) return;
    long low = 0, high = p.segments + 2;
    while (high - low > 1) {
      const long middle = (low + high) / 2;
      const bool is_before = read<long>(at.buffers[1], batch * (p.segments + 3) + middle) <= row;
      low = is_before ? middle : low;
      high = is_before ? high : middle;
    }
    write(at.buffers[4], long(thread_number(at)), low);
  }
};

inline long reduced_at(constant SegmentParams& p, long batch, Span span, long column) {
  return p.reduced_offset + (batch * p.segments + span.index - 1) * p.width + column;
}

// What becomes of a segment's total: forward, a result.
template <typename A, typename T>
struct Forward {
  using V = typename A::Value;
  using Totals = typename A::Totals;
  using Total = typename Totals::State;
  enum { kIsForward = true };
  static constexpr bool reads_data() { return true; }

  static void store(thread const Launch& at, constant SegmentParams& p, long batch, Span span,
                    long column, Total total) {
    if (p.has_initial) {
      const V initial = from_value<V>(p.initial);
      total =
          Totals::combine(total, Totals::widen(A::Steps::step(A::Steps::identity(), initial, 0)));
    }
    V result = Totals::result(total);
    // The mean of nothing is `initial`, or else 0 / 0.
    if (p.is_mean) result /= V(span.length > 0 ? span.length : p.has_initial);
    store_pack(at.buffers[2], reduced_at(p, batch, span, column), packed<T>(result));
  }

  template <typename Source>
  static void finish(thread const Launch& at, constant SegmentParams& p, long batch, Span span,
                     long column, thread const Total* totals, Run<uint> run) {
    if (run.lane != 0) return;
    MPSX_UNROLL
    for (int c = 0; c < Source::kAcross; ++c) store(at, p, batch, span, column + c, totals[c]);
  }
};

// Backward, the gradient of its elements. That is laid out like the data, and may be the data.
template <typename A, typename T, typename G>
struct Backward {
  using V = typename A::Value;
  using Total = typename A::Totals::State;
  enum { kIsForward = false };
  static constexpr bool reads_data() { return G::reads_data(); }

  static void store(thread const Launch&, constant SegmentParams&, long, Span, long, Total) {}

  template <int Along, int Across>
  static void spread(thread const Launch& at, constant SegmentParams& p, bool is_zero,
                     thread const Total* prepared, long element) {
    Pack<T, Along * Across> pack = {};
    if (reads_data() && !is_zero) pack = load_pack<T, Along * Across>(at.buffers[0], element);
    MPSX_UNROLL
    for (int i = 0; i < Along * Across; ++i) {
      set(pack, i, is_zero ? V(0) : G::apply(prepared[i % Across], get(pack, i)));
    }
    store_pack(at.buffers[3], element - p.data_offset + p.grad_offset, pack);
  }

  template <typename Source>
  static void finish(thread const Launch& at, constant SegmentParams& p, long batch, Span span,
                     long column, thread const Total* totals, Run<uint> run) {
    enum { kAlong = Source::kAlong, kAcross = Source::kAcross };
    const bool is_zero = !is_segment(p, span);
    Total prepared[kAcross];
    MPSX_UNROLL
    for (int c = 0; c < kAcross; ++c) {
      V grad = is_zero ? V(0) : load<T>(at.buffers[2], reduced_at(p, batch, span, column + c));
      if (p.is_mean) grad /= V(span.length);
      prepared[c] = G::prepare(totals[c], grad, from_value<V>(p.initial));
    }
    const Cut<kAlong, uint> cut(run);
    for (uint i = run.lane; i < cut.vectors; i += run.lanes) {
      spread<kAlong, kAcross>(at, p, is_zero, prepared,
                              run.start + long(cut.head + i * kAlong) * run.stride);
    }
    for (uint i = run.lane; kAlong > 1 && i < cut.loose; i += run.lanes) {
      spread<1, kAcross>(at, p, is_zero, prepared, run.start + cut.loose_position(i));
    }
  }
};

// A team for each tile of columns of each unit, which is a span or a piece.
template <typename A, typename Source, typename Direction>
struct Segments {
  using Params = SegmentParams;
  using Reducer = RunReducer<A, Source, uint>;
  using Total = typename A::Totals::State;
  enum { kThreadgroupWords = 1, kAcross = Source::kAcross };

  static void run(thread const Launch& at, constant Params& p) {
    const uint team_bits = p.column_bits + p.row_bits;
    ulong tile = thread_number(at) >> team_bits;
    ulong unit = divide(tile, p.tiles);
    const long batch = long(divide(unit, p.units)), piece = long(unit);
    const ulong vector = tile << p.column_bits | (at.member & ((1u << p.column_bits) - 1));
    const Offsets<ulong, 2> inner = locate(p.inner, vector);
    const long column = long(inner.of[1]);

    bool is_real = batch < p.batches && long(vector) * kAcross < p.width;
    Span span = {};
    long start = 0, length = 0;
    if (is_real && p.phase == kShortSpans) {
      span = span_at(at, p, batch, long(unit) + Direction::kIsForward);
      is_real = !is_long(p, span);
      start = span.start;
      length = span.length;
    } else if (is_real) {
      span = owner_of(at, p, batch, piece);
      is_real = span.length > 0;
      start = piece == piece_from(p, span.start) ? span.start : piece << p.piece_bits;
      length = lesser(span.start + span.length, (piece + 1) << p.piece_bits) - start;
    }

    const long base = p.data_offset + long(locate(p.batch, ulong(batch)).of[0] + inner.of[0]);
    const uint lanes = 1u << p.row_bits;
    const Run<uint> run = {at.buffers[0],
                           0,
                           base + start * p.row_stride,
                           p.row_stride,
                           uint(length),
                           at.member >> p.column_bits & (lanes - 1),
                           lanes,
                           0,
                           0};
    Total totals[kAcross];
    Reducer::clear(totals);
    const bool has_totals = Direction::reads_data() && is_real && is_segment(p, span);
    if (Direction::reads_data() && p.phase != kSpreadPieces) {
      if (has_totals) Reducer::add(totals, run);
      MPSX_UNROLL
      for (int c = 0; c < kAcross; ++c) {
        totals[c] = join_lanes<typename A::Totals>(at, totals[c], p.column_bits, team_bits);
      }
    }
    MPSX_UNROLL
    for (int c = 0; c < kAcross; ++c) {
      if (has_totals && p.phase == kPieces && run.lane == 0) {
        write(at.buffers[4], total_at(p, batch, piece, column + c), totals[c]);
      } else if (has_totals && p.phase == kSpreadPieces) {
        totals[c] =
            read<Total>(at.buffers[4], total_at(p, batch, piece_from(p, span.start), column + c));
      }
    }
    if (is_real && p.phase != kPieces) {
      Direction::template finish<Source>(at, p, batch, span, column, totals, run);
    }
  }
};

// One level of the tree, with a thread for each column of each piece. A segment's total ends up in
// its first piece.
template <typename A, typename Direction>
struct JoinPieces {
  using Params = SegmentParams;
  using Totals = typename A::Totals;
  using Total = typename Totals::State;
  enum { kThreadgroupWords = 1 };

  static void run(thread const Launch& at, constant Params& p) {
    ulong tile = thread_number(at);
    ulong unit = divide(tile, p.tiles);
    const long batch = long(divide(unit, p.units)), piece = long(unit), column = long(tile);
    if (batch >= p.batches) return;
    const Span span = owner_of(at, p, batch, piece);
    const long first = piece_from(p, span.start), end = piece_from(p, span.start + span.length);
    const long reach = p.join_step * kJoinFanIn;
    const bool was_finished = p.join_step > 1 && end - first <= p.join_step;
    if (!is_segment(p, span) || was_finished || ((piece - first) & (reach - 1)) != 0) return;

    Total total = Totals::identity();
    for (long other = piece; other < lesser(end, piece + reach); other += p.join_step) {
      total = Totals::combine(total, read<Total>(at.buffers[4], total_at(p, batch, other, column)));
    }
    write(at.buffers[4], total_at(p, batch, piece, column), total);
    if (end - first <= reach) Direction::store(at, p, batch, span, column, total);
  }
};
