// Gathers and scatters, with a thread for each element or vector of the dense tensor.
#pragma once

#include "metal/kernels/memory.h"
#include "metal/kernels/shape.h"
#include "metal/math/selection.h"

struct Picked {
  long dense;
  long index;
  long table;
};

inline Picked pick(thread const Launch& at, constant IndexParams& p) {
  const Offsets<ulong, 3> offsets = locate(p.shape, thread_number(at));
  const long element = p.offsets[1] + long(offsets.of[1]);
  long index =
      p.is_long ? read<long>(at.buffers[1], element) : long(read<int>(at.buffers[1], element));
  if (index < 0 && p.counts_from_end) index += p.choices;
  return {p.offsets[0] + long(offsets.of[0]), index, p.offsets[2] + long(offsets.of[2])};
}

struct CheckIndices {
  using Params = IndexParams;
  enum { kThreadgroupWords = 1 };

  static void run(thread const Launch& at, constant Params& p) {
    if (thread_number(at) >= p.count) return;
    if (ulong(pick(at, p).index) >= ulong(p.choices)) report(at, Fault::IndexOutside);
  }
};

template <typename T, int N>
struct Gather {
  using Params = IndexParams;
  enum { kThreadgroupWords = 1 };

  static void run(thread const Launch& at, constant Params& p) {
    if (thread_number(at) >= p.count) return;
    const Picked picked = pick(at, p);
    store_pack(at.buffers[0], picked.dense,
               load_pack<T, N>(at.buffers[2], picked.table + picked.index * p.stride));
  }
};

// Updates of one element land in any order, so a sum of reals may round differently on each run.
template <typename Op, typename V>
struct Scatter {
  using Params = IndexParams;
  using Bits = UnsignedOf<V>;
  enum { kThreadgroupWords = 1 };

  static void run(thread const Launch& at, constant Params& p) {
    if (thread_number(at) >= p.count) return;
    const Picked picked = pick(at, p);
    const V x = read<V>(at.buffers[0], picked.dense);
    const long element = picked.table + picked.index * p.stride;
    Bits seen = read<Bits>(at.buffers[2], element);
    device Bits* target = reinterpret_cast<device Bits*>(at.buffers[2].data) + element;
    while (!compare_exchange(target, seen, as_type<Bits>(Op::apply(x, as_type<V>(seen), x)))) {
    }
  }
};
