// The loops that gather and scatter rows.
#include "csrc/host/simd/memory.h"

namespace mpsx::host {
namespace {

// Rows are asked for this far ahead, to cover a trip to memory.
constexpr int64_t kRowsAhead = 12;
// The CPU's own prefetcher takes over in a longer row.
constexpr int64_t kMaxPrefetchedBytes = 512;

// Calls f(dense row, table row) for each entry.
template <typename F>
void for_each_row(const Rows& rows, int64_t bytes, bool reads_dense, F f) {
  bytes = bytes < kMaxPrefetchedBytes ? bytes : kMaxPrefetchedBytes;
  for (int64_t i = 0; i < rows.count; ++i) {
    if (rows.prefetches && i + kRowsAhead < rows.count) {
      for (int64_t line = 0; line < bytes; line += kCacheLine) {
        prefetch(rows.table, rows.table_offsets[i + kRowsAhead] + line);
        if (reads_dense) prefetch(rows.dense, rows.dense_offsets[i + kRowsAhead] + line);
      }
    }
    f(rows.dense + rows.dense_offsets[i], rows.table + rows.table_offsets[i]);
  }
}

// In the largest chunks that fit. The last of a row overlaps the one before, so none is partial.
template <int Chunk>
void copy_rows(const Rows& rows, int64_t bytes) {
  if constexpr (Chunk > 2) {
    if (bytes < Chunk) return copy_rows<Chunk / 2>(rows, bytes);
  }
  using Bytes = Vec<unsigned char, Chunk>;
  const bool may_bypass = Chunk == kVectorBytes && rows.bypass_cache && bytes % kCacheLine == 0;
  for_each_row(rows, bytes, false, [&](char* to, const char* from) {
    const bool bypass = may_bypass && reinterpret_cast<uintptr_t>(to) % kCacheLine == 0;
    const auto copy = [&](int64_t at) {
      const Bytes x = read<Bytes>(from + at);
      bypass ? write_past_cache(to + at, x) : write(to + at, x);
    };
    for (int64_t at = 0; at < bytes - Chunk; at += Chunk) copy(at);
    copy(bytes - Chunk);
  });
  if (may_bypass) finish_writes_past_cache();
}

template <int Size>
MPSX_KERNEL void gather_rows(const Rows& shared) {
  const Rows rows = shared;  // A copy cannot alias the output.
  const int64_t bytes = rows.width * Size;
  if (rows.width == 1) {
    return for_each_row(rows, 1, false,
                        [](char* to, const char* from) { std::memcpy(to, from, Size); });
  }
  if (rows.dense_stride != Size || rows.table_stride != Size) {
    return for_each_row(rows, 1, false, [&](char* to, const char* from) {
      for (int64_t i = 0; i < rows.width; ++i) {
        std::memcpy(to + i * rows.dense_stride, from + i * rows.table_stride, Size);
      }
    });
  }
  copy_rows<kVectorBytes>(rows, bytes);
}

template <typename Op, typename Stored>
MPSX_KERNEL void scatter_rows(const Rows& shared) {
  using T = std::conditional_t<std::is_same_v<Op, Add>, typename Wrapping<Stored>::type, Stored>;
  using V = Vec<T>;
  const Rows rows = shared;  // A copy cannot alias the table.
  using Short = Vec<T, 16 / sizeof(T)>;
  // In a vector, a choice is no branch to mispredict.
  const auto one = [](const char* from, char* to) {
    write<T>(to, Op::apply(Short{read<T>(from)}, Short{read<T>(to)}, Short{})[0]);
  };
  if (rows.width == 1) return for_each_row(rows, 1, false, one);
  const bool has_vectors = rows.dense_stride == sizeof(T) && rows.table_stride == sizeof(T);
  const int64_t whole = has_vectors ? rows.width - rows.width % kWidth<V> : 0;
  for_each_row(rows, rows.width * sizeof(T), true, [&](const char* from, char* to) {
    for (int64_t at = 0; at < whole * int64_t(sizeof(T)); at += kVectorBytes) {
      write(to + at, Op::apply(read<V>(from + at), read<V>(to + at), V{}));
    }
    // Not a masked store: the next row may be this one, and would have to wait for it.
    int64_t i = whole;
    for (; has_vectors && i + kLanes<Short> <= rows.width; i += kLanes<Short>) {
      char* at = to + i * sizeof(T);
      write(at, Op::apply(read<Short>(from + i * sizeof(T)), read<Short>(at), Short{}));
    }
    for (; i < rows.width; ++i) one(from + i * rows.dense_stride, to + i * rows.table_stride);
  });
}

template <typename Index>
bool has_outside(const void* data, int64_t count, int64_t stride, int64_t lowest, int64_t choices) {
  const Index* indices = static_cast<const Index*>(data);
  uint64_t most = 0;
  for (int64_t i = 0; i < count; ++i) {
    const uint64_t above = uint64_t(int64_t(indices[i * stride])) - uint64_t(lowest);
    most = above > most ? above : most;
  }
  return most >= uint64_t(choices - lowest);
}

template <typename Index>
void find_offsets(const IndexRun& shared, int64_t* __restrict dense, int64_t* __restrict table) {
  const IndexRun run = shared;
  const Index* indices = static_cast<const Index*>(run.indices);
  for (int64_t i = 0; i < run.count; ++i) {
    const int64_t index = indices[i * run.index_step];
    dense[i] = run.dense + i * run.dense_step;
    table[i] =
        run.table + i * run.table_step + (index < 0 ? index + run.choices : index) * run.stride;
  }
}

template <typename Index, int Size>
MPSX_KERNEL bool gather_elements(const Elements& shared) {
  const Elements all = shared;  // A copy cannot alias the output.
  const Index* indices = static_cast<const Index*>(all.indices);
  uint64_t offsets[kMaxElements], most = 0;
  for (int64_t i = 0; i < all.count; ++i) {
    const uint64_t index = indices[i] - (indices[i] < 0 ? all.lowest : 0);
    most = index > most ? index : most;
    // A table in the cache is small enough for the 32-bit product, which every CPU vectorises.
    offsets[i] = all.starts[i] + uint64_t(uint32_t(index)) * uint32_t(all.stride);
  }
  if (most >= uint64_t(all.choices)) return true;
#pragma GCC unroll 8
  for (int64_t i = 0; i < all.count; ++i)
    std::memcpy(all.dense + i * Size, all.table + offsets[i] * Size, Size);
  return false;
}

template <typename Index>
constexpr IndexKernels kIndexKernels = {
    {gather_elements<Index, 1>, gather_elements<Index, 2>, gather_elements<Index, 4>,
     gather_elements<Index, 8>, gather_elements<Index, 16>},
    has_outside<Index>,
    find_offsets<Index>};

}  // namespace

void MPSX_ISA::add_index_kernels(Kernels& table) {
  for_each_dtype<~0u>(
      [&]<DType D> { table.index[int(IndexOp::Gather)][int(D)] = gather_rows<size_of(D)>; });
#define X(name)                   \
  for_each_dtype<kScatterDTypes>( \
      [&]<DType D> { table.index[int(IndexOp::name)][int(D)] = scatter_rows<name, TypeOf<D>>; });
  MPSX_SCATTER_OPS(X)
#undef X
  table.indices[0] = kIndexKernels<int32_t>;
  table.indices[1] = kIndexKernels<int64_t>;
}

}  // namespace mpsx::host
