// Autocast, with CUDA's lists of operators. One boxed kernel for each policy stands in for
// ATen's template for each operator, which would take a minute to compile.
#include <ATen/autocast_mode.h>
#include <torch/library.h>

#include "csrc/delegate/base.h"

namespace mpsx {
namespace {

using c10::IValue;
constexpr c10::DispatchKey kKey = c10::DispatchKey::AutocastPrivateUse1;

enum class Policy { Lower, Float, FloatResult, Promote };

at::ScalarType widest(c10::ArrayRef<IValue> values, at::ScalarType so_far) {
  for (const IValue& value : values) {
    if (value.isTensor()) so_far = at::autocast::prioritize(so_far, value.toTensor(), kMpsx);
    if (value.isTensorList()) so_far = widest(value.toListRef(), so_far);
  }
  return so_far;
}

void cast(IValue& value, at::ScalarType dtype) {
  if (value.isTensor()) {
    value = at::autocast::cached_cast(dtype, value.toTensor(), kMpsx);
  } else if (value.isTensorList()) {
    value = at::autocast::cached_cast(dtype, at::TensorList(value.toTensorVector()), kMpsx);
  }
}

template <Policy P>
void autocast(const c10::OperatorHandle& op, c10::Stack* stack) {
  const c10::impl::ExcludeDispatchKeyGuard no_autocast(kKey);
  const size_t count = op.schema().arguments().size();
  IValue* arguments = stack->data() + stack->size() - count;
  if constexpr (P == Policy::FloatResult) {
    IValue& dtype = arguments[*op.schema().argumentIndexWithName("dtype")];
    if (dtype.isNone() && at::autocast::is_eligible(arguments[0].toTensor(), kMpsx)) {
      dtype = at::kFloat;
    }
  } else {
    at::ScalarType dtype =
        P == Policy::Float ? at::kFloat : at::autocast::get_autocast_dtype(kMpsx);
    if (P == Policy::Promote) dtype = widest(c10::ArrayRef<IValue>(arguments, count), dtype);
    for (size_t i = 0; i < count; ++i) cast(arguments[i], dtype);
  }
  op.callBoxed(stack);
}

}  // namespace

TORCH_LIBRARY_IMPL(_, AutocastPrivateUse1, m) { m.fallback(torch::CppFunction::makeFallthrough()); }

TORCH_LIBRARY_IMPL(aten, AutocastPrivateUse1, m) {
  const auto add = [&]<Policy P>(std::initializer_list<const char*> names) {
    for (const char* name : names)
      m.impl(name, torch::CppFunction::makeFromBoxedFunction<&autocast<P>>());
  };
#define MPSX_NAME(name, ...) #name __VA_OPT__("." #__VA_ARGS__),
#define MPSX_GIVEN_NAME(function, name, ...) name,
  add.operator()<Policy::Lower>({AT_FORALL_LOWER_PRECISION_FP(MPSX_NAME)});
  add.operator()<Policy::Float>({AT_FORALL_FP32(MPSX_NAME)});
  add.operator()<Policy::Float>({AT_FORALL_DIFFERENT_REDISPATCH_SIGNATURE(MPSX_GIVEN_NAME)});
  add.operator()<Policy::FloatResult>({AT_FORALL_FP32_SET_OPT_DTYPE(MPSX_NAME)});
  add.operator()<Policy::Promote>({AT_FORALL_PROMOTE(MPSX_NAME)});
  // torch turns this fast path off only under CUDA's autocast.
  add.operator()<Policy::Lower>({"_native_multi_head_attention"});
  // CUDA refuses these under autocast; the CPU runs them in float32, and so can we.
  add.operator()<Policy::Float>({"binary_cross_entropy"});
}

}  // namespace mpsx
