// Checks the bounds of segments, and turns them into starts. However bad the bounds, every start is
// a row of the data, so no later kernel can leave it.
#pragma once

#include "metal/kernels/shape.h"
#include "metal/kernels/teams.h"

// The part of a batch's bounds that a team takes.
struct Part {
  Part(thread const Launch& at, constant BoundsParams& p)
      : lanes(1u << p.team_bits), rank(at.member & (lanes - 1)) {
    ulong position = thread_number(at) >> p.team_bits;
    batch = long(divide(position, p.parts));
    index = position;
    first = long(index) * p.part_size;
    end = batch < p.batches ? lesser(first + p.part_size, p.segments) : 0;
  }

  uint lanes;
  uint rank;
  ulong index;
  long batch;
  long first;
  long end;
};

inline long bound_at(thread const Launch& at, constant BoundsParams& p, long batch, long i) {
  const long element = p.bounds_offset + batch * (p.segments + p.are_offsets) + i;
  return p.is_long ? read<long>(at.buffers[0], element) : long(read<int>(at.buffers[0], element));
}

// A length or a sum of lengths is -1 if any was negative, and stops at `rows + 1`, so none wraps.
inline long length_at(thread const Launch& at, constant BoundsParams& p, Part part, long i) {
  const long length = i < part.end ? bound_at(at, p, part.batch, i) : 0;
  return length < 0 ? -1 : lesser(length, p.rows + 1);
}

inline long join_lengths(constant BoundsParams& p, long a, long b) {
  return a < 0 || b < 0 ? -1 : lesser(a + b, p.rows + 1);
}

inline long team_total(thread const Launch& at, constant BoundsParams& p, long sum) {
  for (uint bit = 0; bit < p.team_bits; ++bit) {
    sum = join_lengths(p, sum, shuffle(sum, (at.member ^ (1u << bit)) % kSimdLanes));
  }
  return sum;
}

inline void set_start(thread const Launch& at, constant BoundsParams& p, long batch, long i,
                      long row) {
  write(at.buffers[1], batch * (p.segments + 3) + i, greater(0l, lesser(row, p.rows)));
}

struct SumLengths {
  using Params = BoundsParams;
  enum { kThreadgroupWords = 1 };

  static void run(thread const Launch& at, constant Params& p) {
    const Part part(at, p);
    long sum = 0;
    for (long i = part.first + part.rank; i < part.end; i += part.lanes) {
      sum = join_lengths(p, sum, length_at(at, p, part, i));
    }
    sum = team_total(at, p, sum);
    if (part.batch < p.batches && part.rank == 0) {
      write(at.buffers[2], long(thread_number(at) >> p.team_bits), sum);
    }
  }
};

struct ScanLengths {
  using Params = BoundsParams;
  enum { kThreadgroupWords = 1 };

  static void run(thread const Launch& at, constant Params& p) {
    const Part part(at, p);
    const bool is_real = part.batch < p.batches;
    long row = 0;
    for (ulong before = part.rank; is_real && before < part.index; before += part.lanes) {
      row = join_lengths(p, row,
                         read<long>(at.buffers[2], part.batch * long(p.parts.size) + long(before)));
    }
    row = team_total(at, p, row);

    // Every team takes as many steps, so that the shuffles meet.
    const uint lane = at.member % kSimdLanes;
    for (long step = 0; step < p.part_size; step += part.lanes) {
      const long i = part.first + step + part.rank;
      long end = length_at(at, p, part, i);
      for (uint gap = 1; gap < part.lanes; gap *= 2) {
        const long before = shuffle(end, (lane - gap) % kSimdLanes);
        if (part.rank >= gap) end = join_lengths(p, end, before);
      }
      end = join_lengths(p, row, end);
      if (i < part.end) set_start(at, p, part.batch, i + 2, end < 0 ? p.rows : end);
      row = shuffle(end, lane | (part.lanes - 1));
    }

    if (!is_real || part.rank != 0 || part.index + 1 < p.parts.size) return;
    set_start(at, p, part.batch, 0, 0);
    set_start(at, p, part.batch, 1, 0);
    set_start(at, p, part.batch, p.segments + 2, p.rows);
    if (row < 0) return report(at, Fault::NegativeLength);
    if (row > p.rows) return report(at, Fault::LengthsPastEnd);
    if (row < p.rows && p.covers_rows) report(at, Fault::LengthsTooShort);
  }
};

// A thread for each offset.
struct CopyOffsets {
  using Params = BoundsParams;
  enum { kThreadgroupWords = 1 };

  static void run(thread const Launch& at, constant Params& p) {
    ulong index = thread_number(at);
    const long batch = long(divide(index, p.parts)), i = long(index);
    if (batch >= p.batches) return;
    const long offset = bound_at(at, p, batch, i);
    const long previous = i > 0 ? bound_at(at, p, batch, i - 1) : 0;
    if (offset < 0 || offset > p.rows) {
      report(at, Fault::OffsetOutside);
    } else if (offset < previous && previous <= p.rows) {
      report(at, Fault::OffsetsDecrease);
    }
    set_start(at, p, batch, i + 1, offset);
    if (i > 0) return;
    set_start(at, p, batch, 0, 0);
    set_start(at, p, batch, p.segments + 2, p.rows);
  }
};
