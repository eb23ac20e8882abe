// What every native operator shares: registration, and the way from tensors to a plan's operands.
#pragma once

#include <ATen/core/Tensor.h>
#include <torch/library.h>

#include "csrc/delegate/delegate.h"
#include "csrc/runtime/engine.h"
#include "csrc/runtime/routes.h"

namespace mpsx {

constexpr std::optional<DType> native_dtype(at::ScalarType type) {
  switch (type) {
#define X(name, T)           \
  case at::ScalarType::name: \
    return DType::name;
    MPSX_DTYPES(X)
#undef X
    default:
      return std::nullopt;
  }
}

// Raises CPU's error if the operator has no kernel for the type.
DType require_dtype(at::ScalarType type, DTypeSet supported, const char* op);

// The one place where kernels get at a tensor's memory.
Operand operand(const at::TensorBase& tensor);

// Raises if the value does not fit `type`, and gives it in the widened type.
Immediate immediate(const at::Scalar& value, at::ScalarType type);

namespace detail {

template <typename T>
bool has_native_dtype(const T& argument) {
  if constexpr (std::is_same_v<T, at::Tensor>) {
    return native_dtype(argument.scalar_type()).has_value();
  } else if constexpr (std::is_same_v<T, std::optional<at::ScalarType>>) {
    return !argument || native_dtype(*argument);
  } else {
    return true;
  }
}

c10::IValue call_delegate(const char* name, const char* overload, c10::Stack stack);

template <typename Op, auto Kernel, typename Schema = typename Op::schema>
struct Native;

template <typename Op, auto Kernel, typename Result, typename... Args>
struct Native<Op, Kernel, Result(Args...)> {
  static Result call(Args... args) {
    if ((has_native_dtype(args) && ...)) [[likely]] {
      record_native<Op>();
      return Kernel(args...);
    }
    // Such as the float8 types: the base computes or refuses them.
    c10::IValue result = call_delegate(Op::name, Op::overload_name, {c10::IValue(args)...});
    if constexpr (std::is_reference_v<Result>) {
      return std::get<at::Tensor&>(std::tuple<Args...>(args...));
    } else {
      return std::move(result).to<Result>();
    }
  }
};

}  // namespace detail

// Registers a kernel for one of the structs in at::_ops.
template <typename Op, auto Kernel>
void add_native(torch::Library& m) {
  const std::string overload = Op::overload_name;
  const std::string name = overload.empty() ? Op::name : Op::name + ("." + overload);
  m.impl(name.c_str(), TORCH_FN((&detail::Native<Op, Kernel>::call)));
}

}  // namespace mpsx
