// The seam between the host's drivers, which are built once, and its SIMD loops in simd/, which
// are built once per instruction set. Strides here are in bytes.
#pragma once

#include <cstdint>

#include "csrc/plan/engine.h"

namespace mpsx::host {

// Converts dense elements.
using CastKernel = void (*)(void* to, const void* from, int64_t count);

// Writes the columns of dense rows as rows, with strides in elements. It reads nothing from `limit`
// on, and returns how many of the first rows it took; the caller copies the rest.
using TransposeKernel = int64_t (*)(void* to, int64_t to_stride, const void* from,
                                    int64_t from_stride, int64_t rows, int64_t columns,
                                    const void* limit);

// Planes of rows of dense elements, all of the kernel's dtype.
struct ElementwiseTile {
  enum Kind {
    kDense,
    kOnePerRow,
    kOneWide,  // One number, of the widened dtype.
  };
  struct Input {
    const char* data;
    int64_t row_stride;
    Kind kind;
    int64_t plane_stride;
  };

  char* out;  // If null, an integer division only looks for a zero divisor.
  int64_t out_row_stride;
  Input inputs[3];
  int64_t rows, columns;
  bool bypass_cache;
  int64_t planes, out_plane_stride;
};

// An output this large has left the cache before anything reads it.
constexpr int64_t kBypassCacheBytes = 24 << 20;

// Returns whether it met a zero integer divisor.
using ElementwiseKernel = bool (*)(const ElementwiseTile&);

// The most outputs that are reduced at once. Their states should stay in the L1 cache.
constexpr int64_t kMaxOutputs = 2048;
constexpr int64_t kMaxRuns = 256;
constexpr int64_t kMaxVectorBytes = 64;

// Runs of rows; a row is `width` dense elements. Each column of each run gives one state, at
// [run * width + column].
struct Runs {
  const char* base;
  const char* limit;  // A vector load may pass the end of a row, but not this.
  const int64_t* start;
  const int64_t* length;
  int64_t count;
  int64_t width;
  int64_t row_stride;
  bool prefetches;  // It only costs time on an input that is in the cache.
};

// Reducer states, one array per field. Kernels write whole vectors, hence the slack.
struct States {
  static constexpr int64_t kFieldBytes = kMaxOutputs * 8 + 3 * kMaxVectorBytes;
  alignas(kMaxVectorBytes) char field[3][kFieldBytes];
};

// Where the rows of a run stand in an arg-reduction's index.
struct IndexMap {
  int64_t first = 0, per_group = 0, per_row = 0;
};

// Runs are reduced in SIMD lanes, but only a piece at a time: a longer one is cut up, and its
// pieces are added into totals, which are states of a wider type.
struct ReduceKernels {
  static constexpr int64_t kMaxTotalBytes = 32;
  int64_t row_piece, column_piece;
  int64_t total_bytes;
  DType result, total_result;

  void (*reduce)(const Runs&, States&, int64_t first_state);
  void (*finish)(const States&, int64_t count, void* results);

  void (*clear)(void* totals, int64_t count);
  // Adds `groups` consecutive groups of `count` states to the same totals.
  void (*absorb)(void* totals, const States&, int64_t groups, int64_t count, IndexMap);
  void (*merge)(void* totals, const void* more, int64_t count);
  void (*finish_totals)(const void* totals, int64_t count, void* results);
  void (*narrow_totals)(const void* totals, int64_t count, States&);
};

// Numbers here are of the widened dtype, apart from the data and its gradient.
struct SegmentKernels {
  void (*take_initial)(States&, int64_t count, double initial);
  // Divides each run's numbers by its length; an empty run's, by `if_empty`.
  void (*divide)(void* numbers, const int64_t* length, int64_t count, int64_t width,
                 double if_empty);
  void (*prepare)(States&, const void* grads, int64_t count, double initial);
  // Writes the gradient, which is laid out like the data.
  void (*spread)(const Runs&, const States&, char* data_grad);
};

// Rows of `width` elements, to gather from a table or scatter into it.
struct Rows {
  char* dense;
  char* table;
  const int64_t* dense_offsets;
  const int64_t* table_offsets;
  int64_t count;
  int64_t width, dense_stride, table_stride;
  bool prefetches, bypass_cache;
};

// Evenly spaced indices, and the offsets that go with them. The step of the indices is in elements.
struct IndexRun {
  const void* indices;
  int64_t count, index_step;
  int64_t dense, dense_step, table, table_step;
  int64_t choices, stride;
};

constexpr int64_t kMaxElements = 1024;

// Single elements to gather: dense[i] = table[starts[i] + indices[i] * stride].
struct Elements {
  char* dense;
  const void* indices;
  const char* table;
  const int64_t* starts;
  int64_t count;
  int64_t lowest, choices, stride;
};

struct IndexKernels {
  // By log2 of the element's size. If an index is outside, it only returns true.
  bool (*gather_elements[5])(const Elements&);
  bool (*has_outside)(const void* indices, int64_t count, int64_t step, int64_t lowest,
                      int64_t choices);
  void (*find_offsets)(const IndexRun&, int64_t* dense, int64_t* table);
};

constexpr int64_t kSliverRows = 6, kPanelColumns = 64;

// out = left x panel, plus the addend if there is one. Strides are in elements.
struct Sliver {
  const float* left;
  int64_t left_stride, left_step;
  const float* panel;  // Its rows are kPanelColumns apart.
  int64_t depth, columns;
  float* out;
  int64_t out_stride;
  const float* addend;
  int64_t addend_stride;
};
using MatmulKernel = void (*)(const Sliver&);

// Some planes of a PoolPlan. The input is all of it, and the outputs start at plane `begin`.
struct Pooling {
  const float* input;
  int64_t size;
  int64_t begin, end;
  PoolPlan::Axis rows, columns;
  float* values;
  int64_t* indices;
};

constexpr int64_t kMaxDraws = 1024;

struct Kernels {
  const char* name;
  bool has_masked_stores;
  bool beats_blas;
  CastKernel cast[kDTypeCount][kDTypeCount];  // [to][from]; see `cast` in staging.h
  TransposeKernel transpose[5];               // By log2 of the element's size; it may be null.
  ElementwiseKernel elementwise[int(ElementwiseOp::kCount)][kDTypeCount];
  ReduceKernels reduce[int(ReduceOp::kCount)][kDTypeCount];
  SegmentKernels segment[int(SegmentOp::kCount)][kDTypeCount];
  void (*index[int(IndexOp::kCount)][kDTypeCount])(const Rows&);
  IndexKernels indices[2];              // For int32, then int64.
  MatmulKernel matmul[kSliverRows][4];  // By rows and quarters of a panel, less one; may be null.
  void (*max_pool[3])(const Pooling&);  // By the stride of the columns; the first takes any.
  void (*draw_below)(Twister&, bool* to, int64_t count, int64_t threshold);
};

// The table for the best instruction set of this CPU, or for the one that MPSX_HOST_ISA names.
const Kernels& kernels();

// The files of simd/.
#define MPSX_LOOPS(X, isa) \
  X(isa, cast)             \
  X(isa, transpose)        \
  X(isa, elementwise)      \
  X(isa, reduce) X(isa, segment) X(isa, index) X(isa, matmul) X(isa, pool) X(isa, random)

#define MPSX_DECLARE(isa, file) void add_##file##_kernels(Kernels&);
#define MPSX_DECLARE_ISA(isa)   \
  namespace isa {               \
  MPSX_LOOPS(MPSX_DECLARE, isa) \
  }
MPSX_DECLARE_ISA(baseline)
MPSX_DECLARE_ISA(avx2)
MPSX_DECLARE_ISA(avx512)
#undef MPSX_DECLARE_ISA
#undef MPSX_DECLARE

}  // namespace mpsx::host
