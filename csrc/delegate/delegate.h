// Runs an operator's base kernel on aliases of its mpsx arguments.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace mpsx {

// A boxed kernel. Of the keys, only the layout matters.
void delegate(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack);

// Gives it every operator that has no mpsx kernel yet, so call this last.
void register_delegate();

}  // namespace mpsx
