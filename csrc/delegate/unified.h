// On a base with unified memory, the CPU's kernel runs a call that the base cannot, on the same
// memory.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace mpsx {

// Decides before anything is written. The keys are the base's and the CPU's, for the call's layout.
bool needs_cpu(const c10::OperatorHandle& op, c10::DispatchKey base_key, c10::DispatchKey cpu_key,
               c10::ArrayRef<c10::IValue> arguments);

// For an implicit composite that is delegated because the base has its own kernel. The gradient of
// that kernel is one that only the base has, so a call that needs the CPU takes the composite.
void decompose_for_cpu(const c10::OperatorHandle& op);

// A CPU storage over the memory of an mpsx one. Growing it moves it to the CPU's own memory.
c10::Storage cpu_alias(const c10::Storage& storage);
bool is_cpu_alias(const c10::Storage& storage, const c10::Storage& of_cpu);
// The base's storage that this one aliases, or else a copy.
c10::Storage bring_to_base(const c10::Storage& of_cpu);
// Gives an mpsx storage the contents of its alias, if that has grown.
void follow_cpu_alias(const c10::Storage& storage, const c10::Storage& alias);

// For one call. It follows from the state of the base's generator, and advances that.
at::Generator cpu_generator(at::Generator of_base);

}  // namespace mpsx
