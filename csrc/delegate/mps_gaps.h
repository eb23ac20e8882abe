// Where MPS has a kernel for an operator, but refuses a call that the CPU takes.
#pragma once

#include <ATen/core/function_schema.h>

namespace mpsx {

// A bit for each ScalarType.
using ScalarTypes = uint64_t;
constexpr ScalarTypes bit(c10::ScalarType type) { return ScalarTypes(1) << int(type); }

// `types` are those of the call's tensors and of its `dtype=`.
bool is_mps_gap(const c10::FunctionSchema& schema, c10::ArrayRef<c10::IValue> arguments,
                ScalarTypes types);

}  // namespace mpsx
