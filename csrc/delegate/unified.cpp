#include "csrc/delegate/unified.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/PhiloxRNGEngine.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/DefaultDtype.h>

#include <cstring>

#include "csrc/delegate/base.h"
#include "csrc/delegate/mps_gaps.h"
#include "csrc/delegate/overrides.h"
#include "csrc/runtime/allocator.h"

namespace mpsx {
namespace {

using c10::DispatchKey;
using c10::IValue;

ScalarTypes types_in(const IValue& value) {
  if (value.isTensor()) {
    const at::Tensor& tensor = value.toTensor();
    // A Python number is a float64 tensor here, but does not make the result one.
    const bool is_number = tensor.is_cpu() && tensor.unsafeGetTensorImpl()->is_wrapped_number();
    return tensor.defined() && !is_number ? bit(tensor.scalar_type()) : 0;
  }
  ScalarTypes types = 0;
  if (value.isList()) {
    for (const IValue& element : value.toListRef()) types |= types_in(element);
  }
  return types;
}

// On the stack, a dtype is a plain integer.
bool is_dtype(const c10::Argument& argument) {
  const c10::TypePtr& type = argument.real_type();
  const auto* optional = type->castRaw<c10::OptionalType>();
  return (optional ? optional->getElementType() : type)->kind() == c10::TypeKind::ScalarTypeType;
}

ScalarTypes types_of(const c10::FunctionSchema& schema, c10::ArrayRef<IValue> arguments) {
  ScalarTypes types = 0;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const bool names_type = arguments[i].isInt() && is_dtype(schema.arguments()[i]);
    types |= names_type ? bit(arguments[i].toScalarType()) : types_in(arguments[i]);
  }
  // With no narrower float to follow, the result may be of the default dtype.
  constexpr ScalarTypes kNarrow = bit(at::kHalf) | bit(at::kBFloat16) | bit(at::kFloat) |
                                  bit(at::kComplexHalf) | bit(at::kComplexFloat);
  const bool may_be_double =
      !(types & kNarrow) && c10::get_default_dtype_as_scalartype() == at::kDouble;
  return types | (may_be_double ? bit(at::kDouble) : 0);
}

class Decomposing final : public c10::OperatorKernel {
 public:
  explicit Decomposing(const c10::OperatorHandle& op)
      : autograd_(op.getComputedKernelForDispatchKey(DispatchKey::AutogradPrivateUse1)) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack) {
    const auto arguments = torch::jit::last(*stack, op.schema().arguments().size());
    if (needs_cpu(op, base().key, DispatchKey::CPU, arguments)) {
      return op.callBoxedForDispatchKey(DispatchKey::CompositeImplicitAutograd, *stack);
    }
    autograd_.callBoxed(op, keys, stack);
  }

 private:
  const c10::SafeKernelFunction autograd_;
};

void release_storage(void* kept) { delete static_cast<c10::Storage*>(kept); }

// Null unless it is an alias.
const c10::Storage* aliased_by(const c10::Storage& of_cpu) {
  return of_cpu.data_ptr().cast_context<c10::Storage>(release_storage);
}

}  // namespace

bool needs_cpu(const c10::OperatorHandle& op, DispatchKey base_key, DispatchKey cpu_key,
               c10::ArrayRef<IValue> arguments) {
  const auto has = [&](DispatchKey key) { return op.hasKernelForDispatchKey(key); };
  const bool is_composite =
      base_key == base().key &&
      (has(DispatchKey::CompositeExplicitAutograd) || has(DispatchKey::CompositeImplicitAutograd));
  if (!has(base_key) && !is_composite && has(cpu_key)) return true;
  return is_mps_gap(op.schema(), arguments, types_of(op.schema(), arguments));
}

void decompose_for_cpu(const c10::OperatorHandle& op) {
  override_kernel(op.operator_name(), DispatchKey::AutogradPrivateUse1,
                  torch::CppFunction::makeFromBoxedFunctor(std::make_unique<Decomposing>(op)));
}

c10::Storage cpu_alias(const c10::Storage& storage) {
  c10::DataPtr data(base().unified->address(storage.data()),
                    new c10::Storage(base_storage(storage)), release_storage, c10::kCPU);
  return {c10::Storage::use_byte_size_t(), storage.nbytes(), std::move(data),
          c10::GetCPUAllocator(), storage.resizable()};
}

bool is_cpu_alias(const c10::Storage& storage, const c10::Storage& of_cpu) {
  const c10::Storage* kept = aliased_by(of_cpu);
  return kept && is_over(storage, *kept);
}

c10::Storage bring_to_base(const c10::Storage& of_cpu) {
  if (const c10::Storage* kept = aliased_by(of_cpu)) return *kept;
  const size_t bytes = of_cpu.nbytes();
  // A ZeroTensor has a size, but no memory.
  c10::DataPtr data = base().allocator.allocate(of_cpu.data() ? bytes : 0);
  // Another thread may have just freed this buffer, with work still pending on it.
  base().unified->wait();
  if (data) std::memcpy(base().unified->address(data.get()), of_cpu.data(), bytes);
  return {c10::Storage::use_byte_size_t(), bytes, std::move(data), &base().allocator, true};
}

void follow_cpu_alias(const c10::Storage& storage, const c10::Storage& alias) {
  if (aliased_by(alias)) return;
  const c10::Storage grown = bring_to_base(alias), owner = base_storage(storage);
  owner.set_data_ptr_noswap(grown.set_data_ptr({}));
  owner.set_nbytes(alias.nbytes());
  refresh(storage);
}

at::Generator cpu_generator(at::Generator of_base) {
  const std::lock_guard lock(of_base.mutex());
  const uint64_t offset = of_base.get_offset();
  of_base.set_offset(offset + 4);
  // A subsequence of its own, so that the seed is not a number that the GPU gives too.
  at::Philox4_32 philox(of_base.current_seed(), UINT64_MAX, offset);
  return at::detail::createCPUGenerator(philox());
}

}  // namespace mpsx
