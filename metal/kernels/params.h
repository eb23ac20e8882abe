// The scalars of each kernel. The host compiles this too, and every compiler lays it out alike.
// Offsets and strides are in elements.
#pragma once

enum {
  kGroupThreads = 256,
  kSimdLanes = 32,
  kVectorBytes = 16,
  kBufferSlots = 6,
  // The last slot of every launch is one word that the host can read: the pending Fault.
  kFaultSlot = kBufferSlots - 1,
  // Each thread has this many loads in flight.
  kUnroll = 4,
  // An elementwise kernel has this many vectors of each input.
  kVectorLoads = 2,
};

// A layout with more dimensions than 32-bit indexing has room for takes the 64-bit path.
template <typename Index>
struct MaxRank {
  enum { value = sizeof(Index) == 4 ? 6 : 40 };
};

// A size, and the magic numbers that divide by it.
template <typename Index>
struct Extent {
  Index size;
  Index multiplier;
  int shift;
};

// The dimensions that N operands share, innermost first.
template <typename Index, int N>
struct Shape {
  int rank;
  Extent<Index> extents[MaxRank<Index>::value];
  Index strides[MaxRank<Index>::value][N];
};

// One number, passed by value.
struct Number {
  unsigned long low;
  unsigned long high;
};

enum {
  kInMemory,
  kRepeated,  // The same element for a whole vector.
  kWide,      // One number in memory, which is cast straight to the widened dtype.
  kByValue,   // Already of the widened dtype.
};

struct ElementwiseOperand {
  long offset;
  int dtype;
  int kind;
  Number value;
};

// Slots: the output, three inputs, then the gate.
template <typename Index>
struct ElementwiseParams {
  ElementwiseOperand operands[4];
  Index count;      // Of vectors.
  int is_gated;     // Then nothing is written unless the gate, a bool, is true.
  int magic_shift;  // For a divisor that is passed by value.
  unsigned long magic_multiplier;
  Shape<Index, 4> shape;  // Its innermost size is in vectors.
};

// Slots: the input, the output, the partial totals.
template <typename Index>
struct ReduceParams {
  long input_offset;
  long output_offset;
  int input_dtype;
  int output_dtype;
  Index outputs;  // In vectors, for columns.
  // The reduced elements are `runs` runs of `run_length`.
  Index runs;
  Index run_length;
  Index run_stride;
  Index run_index_stride;
  Index output_stride;  // Inside a vector of columns.
  // Powers of two, by their logarithms: how many of a group's threads share an output, how many
  // groups do, and how many of all those threads share a run.
  unsigned int team_bits;
  unsigned int split_bits;
  unsigned int run_bits;
  Shape<Index, 2> kept;
  Shape<Index, 2> outer;  // The runs.
};

// Slots: the bounds, the starts, the sum of each part.
//
// The starts of a batch are 0, every segment's first row, the last one's end, and the number of
// rows. So the rows before and after the segments are two more spans, which only a gradient visits.
struct BoundsParams {
  long bounds_offset;
  long batches;
  long segments;
  long rows;
  long part_size;
  Extent<unsigned long> parts;  // Of a batch. A team takes each.
  unsigned int team_bits;
  int is_long;
  int are_offsets;
  int covers_rows;
};

enum { kShortSpans, kPieces, kSpreadPieces };

// Pieces are joined by a tree with this many branches to a node.
enum { kJoinFanIn = 64 };

// Slots: the data, the starts, the reduced tensor, the data's gradient, the pieces.
struct SegmentParams {
  long data_offset;
  long reduced_offset;
  long grad_offset;
  long rows;
  long row_stride;
  long width;  // Inner elements.
  long segments;
  long batches;
  long totals_offset;  // In totals; the owner of each piece comes before them.
  long join_step;
  Extent<unsigned long> units;  // Of a batch: spans or pieces.
  Extent<unsigned long> tiles;  // Of a row.
  // Logarithms: of the rows in a piece, and of a team's lanes across and along the rows.
  unsigned int piece_bits;
  unsigned int column_bits;
  unsigned int row_bits;
  int phase;
  int is_mean;
  int has_initial;
  Number initial;
  Shape<unsigned long, 1> batch;
  Shape<unsigned long, 2> inner;  // Its innermost size is in vectors.
};

// Slots: the dense tensor, the index, the table.
struct IndexParams {
  long offsets[3];
  long choices;
  long stride;
  unsigned long count;  // Of vectors.
  int is_long;
  int counts_from_end;
  Shape<unsigned long, 3> shape;
};
