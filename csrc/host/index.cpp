// Gathers and scatters. Each element of a table takes its updates in order from one thread, so
// results are the same on every run and with any number of threads.
#include <algorithm>
#include <atomic>

#include "csrc/host/engine.h"
#include "csrc/host/threads.h"

namespace mpsx::host {
namespace {

constexpr int kDense = IndexPlan::kDense, kIndex = IndexPlan::kIndex, kTable = IndexPlan::kTable;

// The thresholds were set with the `indexing` family of `bench`.

// Rows in one call of a kernel; their offsets stay in the L1 cache.
constexpr int64_t kBlockRows = 512;
// A run of fewer indices than this is mostly overhead.
constexpr int64_t kShortRun = 16;
// Threads share a row only if each gets this much of it.
constexpr int64_t kMinSharedRowBytes = 2048;
// Otherwise they share a table in blocks of 2^this bytes, if it has enough of them.
constexpr int kOwnedBlockBits = 10;
constexpr int64_t kMinOwnedBlocks = 64;
// Every owner reads every index, which single elements repay only if they miss the cache.
constexpr int64_t kMinBlocksForElements = 1024;
// A smaller table is in the cache.
constexpr int64_t kMinPrefetchedBytes = 512 << 10;

const IndexKernels& index_kernels(const IndexPlan& plan) {
  return kernels().indices[plan.operands[kIndex].dtype == DType::Long];
}

bool has_bad_index(const IndexPlan& plan) {
  const Dims<1> dims = plan.index_dims();
  const Tiling<1> runs(dims[0], kMinParallelElements, {}, 1, dims, 1);
  std::atomic<bool> found = false;
  parallel_for(runs.count(), threads_for(dims.numel()), [&](int64_t begin, int64_t end) {
    runs.for_each(begin, end, [&](const int64_t* offset, int64_t count, int64_t) {
      if (index_kernels(plan).has_outside(address(plan.operands[kIndex], offset[0]), count,
                                          dims[0].stride[0], plan.lowest_index(), plan.choices)) {
        found = true;
      }
    });
  });
  return found;
}

// Whether the indices and the results of one run follow those of the last.
bool has_adjoining_runs(const IndexPlan& plan) {
  const Dim<3> inner = plan.dims[0], outer = plan.dims[1];
  return outer.stride[kDense] == inner.size && outer.stride[kIndex] == inner.size;
}

// Dense indices that pick single elements in the cache need no pass to check them first.
bool gathers_directly(const IndexPlan& plan) {
  const Dim<3> inner = plan.dims[0];
  const int64_t bytes = plan.choices * plan.stride * size_of(plan.operands[kTable].dtype);
  return plan.op == IndexOp::Gather && inner.stride[kDense] == 1 && inner.stride[kIndex] == 1 &&
         (inner.size >= kShortRun || has_adjoining_runs(plan)) && bytes < kMinPrefetchedBytes;
}

// Returns whether it met a bad index.
bool gather_directly(const IndexPlan& plan) {
  const Dim<3> inner = plan.dims[0], outer = plan.dims[1];
  const int64_t width = std::min(inner.size, kMaxElements);
  const int64_t height = has_adjoining_runs(plan) ? std::min(outer.size, kMaxElements / width) : 1;
  int64_t starts[kMaxElements];
  for (int64_t run = 0; run < height; ++run) {
    for (int64_t i = 0; i < width; ++i)
      starts[run * width + i] = run * outer.stride[kTable] + i * inner.stride[kTable];
  }
  const Tiling<3> tiles(inner, width, outer, height, plan.dims, 2);
  const auto kernel =
      index_kernels(plan).gather_elements[__builtin_ctzll(size_of(plan.operands[kTable].dtype))];
  std::atomic<bool> found = false;
  parallel_for(tiles.count(), threads_for(plan.dims.numel()), [&](int64_t begin, int64_t end) {
    tiles.for_each(begin, end, [&](const int64_t* offset, int64_t count, int64_t runs) {
      const auto first = [&](int k) { return address(plan.operands[k], offset[k]); };
      if (kernel({first(kDense), first(kIndex), first(kTable), starts, count * runs,
                  plan.lowest_index(), plan.choices, plan.stride})) {
        found = true;
      }
    });
  });
  return found;
}

// Keeps the rows that belong to one of several owners. A hash spreads a crowded range over all.
int64_t keep_own(int64_t* dense, int64_t* table, int64_t count, uint64_t owner, uint64_t owners) {
  int64_t kept = 0;
  for (int64_t i = 0; i < count; ++i) {
    const uint32_t hash = uint32_t(table[i] >> kOwnedBlockBits) * 0x9e3779b9u;
    dense[kept] = dense[i];
    table[kept] = table[i];
    kept += hash * owners >> 32 == owner;
  }
  return kept;
}

void run_part(const IndexPlan& plan, bool bypass_cache, int64_t owner = 0, int64_t owners = 1) {
  const Operand& table = plan.operands[kTable];
  const int64_t size = size_of(table.dtype);
  // A row is the elements that share an index.
  const int first = plan.dims[0].stride[kIndex] == 0;
  const Dim<3> row = first ? plan.dims[0] : Dim<3>{}, inner = plan.dims[first],
               outer = plan.dims[first + 1];
  int64_t dense_offsets[kBlockRows], table_offsets[kBlockRows];
  Rows rows = {.dense = address(plan.operands[kDense]),
               .table = address(table),
               .dense_offsets = dense_offsets,
               .table_offsets = table_offsets,
               .width = row.size,
               .dense_stride = row.stride[kDense] * size,
               .table_stride = row.stride[kTable] * size,
               .prefetches = plan.choices * plan.stride * size >= kMinPrefetchedBytes,
               .bypass_cache = bypass_cache};
  const Tiling<3> blocks(inner, kBlockRows, outer, std::max<int64_t>(kBlockRows / inner.size, 1),
                         plan.dims, first + 2);
  blocks.for_each(0, blocks.count(), [&](const int64_t* offset, int64_t count, int64_t runs) {
    // Short runs are walked across, which keeps the order of the updates to each element.
    const bool across = count < kShortRun && runs > count;
    const Dim<3> along = across ? outer : inner, next = across ? inner : outer;
    if (across) std::swap(count, runs);
    for (int64_t r = 0; r < runs; ++r) {
      const auto start = [&](int k) { return offset[k] + r * next.stride[k]; };
      const IndexRun run = {address(plan.operands[kIndex], start(kIndex)),
                            count,
                            along.stride[kIndex],
                            start(kDense) * size,
                            along.stride[kDense] * size,
                            start(kTable) * size,
                            along.stride[kTable] * size,
                            plan.choices,
                            plan.stride * size};
      index_kernels(plan).find_offsets(run, dense_offsets + r * count, table_offsets + r * count);
    }
    rows.count = owners == 1 ? runs * count
                             : keep_own(dense_offsets, table_offsets, runs * count, owner, owners);
    kernels().index[int(plan.op)][int(table.dtype)](rows);
  });
}

// The outermost dimension whose parts write to different elements, and repay sharing. Else -1.
int shared_dimension(const IndexPlan& plan, int64_t threads) {
  int64_t inner_bytes = plan.dims.numel() * size_of(plan.operands[kTable].dtype);
  for (int d = plan.dims.rank() - 1; d >= 0; inner_bytes /= plan.dims[d--].size) {
    const bool is_disjoint = plan.op == IndexOp::Gather || plan.dims[d].stride[kTable] != 0;
    const bool is_even = plan.dims[d].size % threads == 0 || plan.dims[d].size >= 4 * threads;
    if (is_disjoint && is_even && inner_bytes >= kMinSharedRowBytes * threads) return d;
  }
  return -1;
}

IndexPlan part_of(const IndexPlan& plan, int shared, int64_t begin, int64_t end) {
  IndexPlan part = plan;
  part.dims = {};
  for (int d = 0; d < plan.dims.rank(); ++d) {
    Dim<3> dim = plan.dims[d];
    if (d == shared) dim.size = end - begin;
    part.dims.push(dim);
  }
  for (int k = 0; k < 3; ++k) {
    part.operands[k].offset +=
        begin * plan.dims[shared].stride[k] * size_of(plan.operands[k].dtype);
  }
  return part;
}

}  // namespace

Fault HostEngine::run(const IndexPlan& plan) {
  if (gathers_directly(plan)) return gather_directly(plan) ? Fault::IndexOutside : Fault::None;
  if (has_bad_index(plan)) return Fault::IndexOutside;
  const int64_t size = size_of(plan.operands[kTable].dtype),
                threads = threads_for(plan.dims.numel());
  const bool bypass_cache = plan.dims.numel() * size >= kBypassCacheBytes;
  if (const int d = threads > 1 ? shared_dimension(plan, threads) : -1; d >= 0) {
    parallel_for(plan.dims[d].size, threads, [&](int64_t begin, int64_t end) {
      run_part(part_of(plan, d, begin, end), bypass_cache);
    });
    return Fault::None;
  }
  const int64_t blocks = plan.choices * plan.stride * size >> kOwnedBlockBits;
  const bool has_rows = plan.dims[0].stride[kIndex] == 0;
  const int64_t owners =
      blocks >= (has_rows ? kMinOwnedBlocks : kMinBlocksForElements) ? threads : 1;
  parallel_for(owners, owners, [&](int64_t begin, int64_t end) {
    for (int64_t owner = begin; owner < end; ++owner) run_part(plan, bypass_cache, owner, owners);
  });
  return Fault::None;
}

}  // namespace mpsx::host
