// The way into the Metal engine. A build without it has unavailable.cpp in place of this folder.
#pragma once

#include "csrc/gpu/kernel_id.h"

namespace mpsx::gpu::metal {

// Raises if there is no GPU. Else it makes MPS the base, and compiles nothing yet.
Engine* start();

// Compiles a kernel, runs it, and raises unless it agrees with the host engine. Gives false for a
// kernel that no plan launches, which is only compiled.
bool check_kernel(KernelId id);

}  // namespace mpsx::gpu::metal
