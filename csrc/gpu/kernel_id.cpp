#include "csrc/gpu/kernel_id.h"

namespace mpsx::gpu {
namespace {

using enum Strategy;
using std::string;

#define MPSX_NAME(name, ...) #name,
constexpr const char* kStrategyNames[] = {MPSX_STRATEGIES(MPSX_NAME)};
constexpr const char* kDTypeNames[] = {MPSX_DTYPES(MPSX_NAME)};
constexpr const char* kElementwiseNames[] = {MPSX_ELEMENTWISE_OPS(MPSX_NAME)};
constexpr const char* kReducerNames[] = {MPSX_REDUCE_OPS(MPSX_NAME)};
constexpr const char* kSegmentNames[] = {MPSX_SEGMENT_OPS(MPSX_NAME)};
constexpr const char* kIndexNames[] = {MPSX_SCATTER_OPS(MPSX_NAME) "Bits"};
#define X(name, type) #type,
constexpr const char* kTypes[] = {MPSX_DTYPES(X)};
#undef X
#define X(name, reducer, gradient, summary) #gradient,
constexpr const char* kGradientNames[] = {MPSX_SEGMENT_OPS(X)};
#undef X

enum class Family { Map, Reduce, Segment, Index, Bounds };

Family family_of(Strategy strategy) {
  if (strategy < Rows) return Family::Map;
  if (strategy < SegmentRows) return Family::Reduce;
  if (strategy < GatherVectors) return Family::Segment;
  return strategy < CheckIndices ? Family::Index : Family::Bounds;
}

bool has(Strategy strategy, std::string_view word) {
  return std::string_view(kStrategyNames[int(strategy)]).find(word) != string::npos;
}

string of(const string& name, std::initializer_list<string> arguments) {
  string text = name;
  for (const string& argument : arguments) text += (text == name ? "<" : ", ") + argument;
  return text + ">";
}

string spelled(DType dtype) { return kTypes[int(dtype)]; }
string index_type(Strategy strategy) {
  return has(strategy, "Wide") || has(strategy, "Mixed") ? "ulong" : "uint";
}
string width_of(DType dtype) { return std::to_string(vector_width(dtype)); }
string truth(bool value) { return value ? "true" : "false"; }

DType computed_in(DType dtype, bool wraps) {
  if (!contains(kExact, dtype)) return widened(dtype);
  if (size_of(dtype) < 8) return wraps ? DType::UInt32 : DType::Int;
  return wraps ? DType::UInt64 : DType::Long;
}

string map_type(KernelId id) {
  const auto op = ElementwiseOp(id.op);
  const DType value = computed_in(id.dtype, is_arithmetic(op));
  const string element = spelled(id.dtype);
  const string access =
      has(id.strategy, "Mixed")
          ? of("Mixed", {element, truth(has(id.strategy, "Doubles"))})
          : of("Uniform", {element, id.strategy == MapElements ? "1" : width_of(id.dtype)});
  const string how = of(divides_integers(op) ? "DividingIntegers" : "Plainly",
                        {kElementwiseNames[id.op], spelled(value)});
  return of("Map", {how, std::to_string(inputs_of(op)), element, access, index_type(id.strategy)});
}

string accumulator(ReduceOp op, DType dtype, const string& index, bool compensates) {
  const string value = spelled(lane_dtype(op, dtype));
  const string steps =
      gives_index(op)
          ? of("ArgExtreme", {op == ReduceOp::ArgMin ? "Least" : "Greatest", value, index})
      : gives_integer(op) ? of(kReducerNames[int(op)], {value, index})
                          : of(kReducerNames[int(op)], {value});
  const bool rounds = is_sum(op) && !contains(kExact, dtype) && compensates;
  return of("Accumulator", {value, steps, rounds ? of("CompensatedSum", {value}) : steps});
}

string reduce_type(KernelId id) {
  const Strategy strategy = id.strategy;
  const auto op = ReduceOp(id.op);
  const string index = index_type(strategy), element = spelled(id.dtype);
  const string totals = accumulator(op, id.dtype, index, true);
  const string any_output = of("AnyDType", {truth(contains(kDoubles, id.dtype))});
  if (has(strategy, "Join")) return of("JoinSplits", {totals, any_output});
  const string layout = has(strategy, "Rows") ? "kRows" : "kColumns";
  if (has(strategy, "Mixed")) {
    const string source = of("Converted", {element, truth(has(strategy, "Doubles"))});
    return of("Reduce", {totals, layout, source, any_output, index});
  }
  const string along = strategy == Rows || strategy == RowsWide ? width_of(id.dtype) : "1";
  const string across = strategy == Columns || strategy == ColumnsWide ? width_of(id.dtype) : "1";
  const DType result = usual_result(op, id.dtype);
  return of("Reduce", {totals, layout, of("Typed", {element, along, across}),
                       of("Into", {spelled(result), spelled(widened(result))}), index});
}

string segment_type(KernelId id) {
  const string element = spelled(id.dtype);
  const string totals =
      accumulator(reducer_of(SegmentOp(id.op), id.backward), id.dtype, "uint", !id.backward);
  const string gradient = of(kGradientNames[id.op], {spelled(widened(id.dtype))});
  const string direction =
      id.backward ? of("Backward", {totals, element, gradient}) : of("Forward", {totals, element});
  if (id.strategy == JoinPieces) return of("JoinPieces", {totals, direction});
  const string along = id.strategy == SegmentRows ? width_of(id.dtype) : "1";
  const string across = id.strategy == SegmentColumns ? width_of(id.dtype) : "1";
  return of("Segments", {totals, of("Typed", {element, along, across}), direction});
}

string index_kernel_type(KernelId id) {
  if (id.strategy != Scatter) {
    return of("Gather",
              {spelled(id.dtype), id.strategy == GatherVectors ? width_of(id.dtype) : "1"});
  }
  return of("Scatter",
            {kIndexNames[id.op], spelled(computed_in(id.dtype, IndexOp(id.op) == IndexOp::Add))});
}

// The dtypes that a kernel exists for, whatever `id.dtype` is.
DTypeSet dtypes_of(KernelId id) {
  const DTypeSet allowed =
      has(id.strategy, "Mixed") && !has(id.strategy, "Doubles") ? ~kDoubles : ~0u;
  switch (family_of(id.strategy)) {
    case Family::Map:
      return id.op < int(ElementwiseOp::kCount) && !id.backward
                 ? allowed & dtypes_of(ElementwiseOp(id.op))
                 : 0;
    case Family::Reduce:
      return id.op < int(ReduceOp::kCount) && !id.backward && !is_only_for_segments(ReduceOp(id.op))
                 ? allowed & dtypes_of(ReduceOp(id.op))
                 : 0;
    case Family::Segment:
      return id.op < int(SegmentOp::kCount) && kernel_op(SegmentOp(id.op)) == SegmentOp(id.op)
                 ? kReals
                 : 0;
    case Family::Index:
      if (id.backward) return 0;
      if (id.strategy == Scatter) return id.op < int(IndexOp::Gather) ? kScatterDTypes : 0;
      return id.op == int(IndexOp::Gather)
                 ? (kIntegers & ~just(DType::Char)) | just(DType::ComplexDouble)
                 : 0;
    case Family::Bounds:
      break;
  }
  return id.op == 0 && !id.backward ? kBools : 0;
}

}  // namespace

string KernelId::name() const {
  const string strategy_name = kStrategyNames[int(strategy)];
  const Family family = family_of(strategy);
  if (family == Family::Bounds) return strategy_name + "_Bounds";
  const char* const* const op_names[] = {kElementwiseNames, kReducerNames, kSegmentNames,
                                         kIndexNames};
  return strategy_name + "_" + op_names[int(family)][op] + (backward ? "Backward_" : "_") +
         kDTypeNames[int(dtype)];
}

const char* KernelId::header() const {
  constexpr const char* headers[] = {"elementwise", "reduce", "segment", "index", "bounds"};
  if (strategy == CheckIndices) return "index";
  return strategy == FindOwners ? "segment" : headers[int(family_of(strategy))];
}

string KernelId::type() const {
  switch (family_of(strategy)) {
    case Family::Map:
      return map_type(*this);
    case Family::Reduce:
      return reduce_type(*this);
    case Family::Segment:
      return segment_type(*this);
    case Family::Index:
      return index_kernel_type(*this);
    case Family::Bounds:
      break;
  }
  return kStrategyNames[int(strategy)];
}

std::vector<KernelId> all_kernels(Target target) {
  std::vector<KernelId> all;
  for (int strategy = 0; strategy < int(Strategy::kCount); ++strategy) {
    if (target == Target::Metal && has(Strategy(strategy), "Doubles")) continue;
    for (int op = 0; op <= UINT8_MAX; ++op) {
      for (const bool backward : {false, true}) {
        KernelId id = {Strategy(strategy), uint8_t(op), DType::Bool, backward};
        // Metal has no 64-bit atomics.
        const DTypeSet lacking = kDoubles | (id.strategy == Scatter ? just(DType::Long) : 0);
        const DTypeSet dtypes = dtypes_of(id) & (target == Target::Metal ? ~lacking : ~0u);
        for (int dtype = 0; dtype < kDTypeCount; ++dtype) {
          id.dtype = DType(dtype);
          if (contains(dtypes, id.dtype)) all.push_back(id);
        }
      }
    }
  }
  return all;
}

}  // namespace mpsx::gpu
