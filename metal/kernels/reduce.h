// Reductions over dimensions. A team of a group's threads shares each output. Where there are few
// outputs, several groups share one too, and `JoinSplits` finishes it.
#pragma once

#include "metal/kernels/runs.h"
#include "metal/kernels/teams.h"

// For rows, a team's threads are neighbours and read along the reduced elements. For columns,
// neighbours belong to different teams, and read along the outputs.
enum { kRows, kColumns };

// An output of the usual type, or of the one that it widens to.
template <typename Usual, typename Wide>
struct Into {
  template <typename V>
  static void store(Buffer to, int dtype, long element, V x) {
    if (sizeof(Usual) < sizeof(Wide) && DType(dtype) == DType::Float) {
      return store_pack(to, element, packed<Wide>(x));
    }
    store_pack(to, element, packed<Usual>(x));
  }
};

template <typename A, int Layout, typename Source, typename Output, typename Index>
struct Reduce {
  using Params = ReduceParams<Index>;
  using Reducer = RunReducer<A, Source, Index>;
  using Totals = typename A::Totals;
  using Total = typename Totals::State;
  enum { kThreadgroupWords = Words<Total>::kCount * kGroupThreads, kAcross = Source::kAcross };

  static void run(thread const Launch& at, constant Params& p) {
    const uint teams = uint(kGroupThreads) >> p.team_bits;
    const uint low = Layout == kRows ? 0 : 8 - p.team_bits;
    const uint rank = at.member >> low & ((1u << p.team_bits) - 1);
    const uint team = Layout == kRows ? at.member >> p.team_bits : at.member & (teams - 1);
    const uint split = at.group & ((1u << p.split_bits) - 1);
    const Index output = Index(at.group >> p.split_bits) * teams + team;
    const bool is_real = output < p.outputs;
    const Offsets<Index, 2> kept = locate(p.kept, output);

    Total totals[kAcross];
    Reducer::clear(totals);
    const Index lane = Index(split) << p.team_bits | rank;
    const Index run_lanes = Index(1) << p.run_bits;
    const Index run_step = Index(1) << (p.team_bits + p.split_bits - p.run_bits);
    for (Index r = lane >> p.run_bits; is_real && r < p.runs; r += run_step) {
      const Offsets<Index, 2> outer = locate(p.outer, r);
      const Run<Index> run = {
          at.buffers[0],      p.input_dtype, p.input_offset + long(kept.of[0] + outer.of[0]),
          long(p.run_stride), p.run_length,  lane & (run_lanes - 1),
          run_lanes,          outer.of[1],   p.run_index_stride};
      Reducer::add(totals, run);
    }

    MPSX_UNROLL
    for (int c = 0; c < kAcross; ++c) {
      const Total total = join_team<Totals>(at, totals[c], low, low + p.team_bits);
      if (!is_real || rank != 0) continue;
      if (p.split_bits > 0) {
        write(at.buffers[2], (long(output * kAcross + c) << p.split_bits) + split, total);
      } else {
        Output::store(at.buffers[1], p.output_dtype,
                      p.output_offset + long(kept.of[1] + c * p.output_stride),
                      Totals::result(total));
      }
    }
  }
};

template <typename A, typename Output>
struct JoinSplits {
  using Params = ReduceParams<ulong>;
  using Totals = typename A::Totals;
  using Total = typename Totals::State;
  enum { kThreadgroupWords = Words<Total>::kCount * kGroupThreads };

  static void run(thread const Launch& at, constant Params& p) {
    const ulong output = thread_number(at) >> p.team_bits;
    const uint lanes = 1u << p.team_bits, rank = at.member & (lanes - 1);
    const bool is_real = output < p.outputs;
    Total total = Totals::identity();
    for (uint split = rank; is_real && split < 1u << p.split_bits; split += lanes) {
      total =
          Totals::combine(total, read<Total>(at.buffers[2], long(output << p.split_bits) + split));
    }
    total = join_team<Totals>(at, total, 0, p.team_bits);
    if (!is_real || rank != 0) return;
    Output::store(at.buffers[1], p.output_dtype,
                  p.output_offset + long(locate(p.kept, output).of[1]), Totals::result(total));
  }
};
