// Compiles the kernels with the system's C++ compiler, and runs them on the CPU.
#pragma once

#include <memory>

#include "csrc/gpu/driver.h"

namespace mpsx::gpu {

// Raises if there is no compiler.
std::unique_ptr<Driver> make_emulator_driver();

}  // namespace mpsx::gpu
