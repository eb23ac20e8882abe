// Registering kernels at run time, once the base is known.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

namespace mpsx {

// For the rest of the process. It may replace one of torch's kernels, without the usual warning.
void override_kernel(const c10::OperatorName& name, c10::DispatchKey key,
                     torch::CppFunction kernel);

// Replaces a composite for mpsx tensors. Autograd records the operators that the kernel calls.
template <typename Make>
void override_composite(const c10::OperatorName& name, Make make_kernel) {
  override_kernel(name, c10::DispatchKey::PrivateUse1, make_kernel());
  override_kernel(name, c10::DispatchKey::AutogradPrivateUse1, make_kernel());
}

template <auto Kernel>
torch::CppFunction boxed() {
  return torch::CppFunction::makeFromBoxedFunction<Kernel>();
}

template <auto Kernel>
torch::CppFunction unboxed() {
  return torch::CppFunction(TORCH_FN(Kernel));
}

// Each is in the file of its name.
void register_attention();
void register_batch_norm();
void register_collectives();
void register_rnn();

}  // namespace mpsx
