#include <c10/util/Exception.h>

#include "csrc/gpu/metal/engine.h"

namespace mpsx::gpu::metal {

constexpr const char* kNeeds =
    "it needs a Mac with Apple silicon, and a build against torch 2.13 or later";

Engine* start() { TORCH_CHECK(false, kNeeds); }
bool check_kernel(KernelId) { TORCH_CHECK(false, kNeeds); }

}  // namespace mpsx::gpu::metal
