// Runs threadgroups on the calling thread, and raises on anything that a GPU leaves undefined.
#pragma once

#include <string>

#include "csrc/gpu/driver.h"
#include "metal/preludes/emulator_calls.h"

namespace mpsx::gpu {

struct EmulatedKernel {
  std::string name;
  void (*entry)(const EmulatedLaunch*, unsigned* words, unsigned group, unsigned member);
  unsigned threadgroup_words;
};

EmulatedLaunch emulated_launch(char* const* buffers, const long* extents, const void* params);
void run_groups(const EmulatedKernel& kernel, const EmulatedLaunch& launch, int64_t first,
                int64_t end);

}  // namespace mpsx::gpu
