// CUDA as a base. Its guard, hooks and allocator are all reached through c10's registries, so
// nothing links against CUDA.
#include <ATen/Context.h>

#include "csrc/delegate/base.h"

namespace mpsx {

const Base& cuda_base() {
  TORCH_CHECK(at::detail::getCUDAHooks().isBuilt(), "this torch was built without CUDA");
  static const Base cuda = {c10::kCUDA,
                            c10::DispatchKey::CUDA,
                            *c10::impl::getDeviceGuardImpl(c10::kCUDA),
                            at::detail::getCUDAHooks(),
                            *c10::getDeviceAllocator(c10::kCUDA),
                            prepare_gpu};
  return cuda;
}

}  // namespace mpsx
