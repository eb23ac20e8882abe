// Puts together the text that a GPU's compiler gets: a prelude, the kernels and their entry points.
#pragma once

#include <span>
#include <string>

#include "csrc/gpu/kernel_id.h"

namespace mpsx::gpu {

// Nothing of the user's is ever part of it.
std::string source_for(Target target, std::span<const KernelId> kernels);

}  // namespace mpsx::gpu
