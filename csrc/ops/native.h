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

// Runs the base's kernel for one of the structs in at::_ops, and gives its results.
template <typename Op, typename... Args>
c10::Stack delegated(const Args&... args) {
  static const auto op =
      c10::Dispatcher::singleton().findSchemaOrThrow(Op::name, Op::overload_name);
  c10::Stack stack = c10::impl::boxArgs<const Args&...>(args...);
  delegate(op, {}, &stack);
  return stack;
}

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

template <typename Op, auto Kernel, typename Schema = typename Op::schema>
struct Native;

template <typename Op, auto Kernel, typename Result, typename... Args>
struct Native<Op, Kernel, Result(Args...)> {
  static Result always(Args... args) {
    // Such as the float8 types: the base computes or refuses them.
    if (!(has_native_dtype(args) && ...)) [[unlikely]]
      return by_base(args...);
    record_native<Op>();
    return Kernel(args...);
  }

  template <Speedup Kind>
  static Result if_faster(Args... args) {
    if (!engine().has(Kind) || !(has_native_dtype(args) && ...)) return by_base(args...);
    auto result = Kernel(args...);
    if (!first_of(result).defined()) return by_base(args...);
    record_native<Op>();
    if constexpr (std::is_reference_v<Result>) {
      return written(args...);
    } else {
      return result;
    }
  }

 private:
  static const at::Tensor& first_of(const at::Tensor& result) { return result; }
  static const at::Tensor& first_of(const std::tuple<at::Tensor, at::Tensor>& results) {
    return std::get<0>(results);
  }
  static at::Tensor& written(Args... args) {
    return std::get<at::Tensor&>(std::tuple<Args...>(args...));
  }

  static Result by_base(Args... args) {
    c10::Stack results = delegated<Op>(args...);
    if constexpr (std::is_reference_v<Result>) {
      return written(args...);
    } else {
      return c10::impl::PopResult<Result>::call(results);
    }
  }
};

template <typename Op>
std::string full_name() {
  const std::string overload = Op::overload_name;
  return overload.empty() ? Op::name : Op::name + ("." + overload);
}

}  // namespace detail

// Registers a kernel for one of the structs in at::_ops.
template <typename Op, auto Kernel>
void add_native(torch::Library& m) {
  m.impl(detail::full_name<Op>().c_str(), TORCH_FN((&detail::Native<Op, Kernel>::always)));
}

// Registers a kernel that is only for speed. It gives an undefined tensor, having written nothing,
// for whatever it leaves to the base: rare cases, and most bad input.
template <Speedup Kind, typename Op, auto Kernel>
void add_faster(torch::Library& m) {
  m.impl(detail::full_name<Op>().c_str(),
         TORCH_FN((&detail::Native<Op, Kernel>::template if_faster<Kind>)));
}

inline bool is_one_of(DTypeSet dtypes, at::ScalarType type) {
  return native_dtype(type) && contains(dtypes, *native_dtype(type));
}

}  // namespace mpsx
