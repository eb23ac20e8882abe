// Runs the kernels on NVIDIA GPUs, through the driver library that is found at run time.
#pragma once

#include <functional>
#include <memory>

#include "csrc/gpu/driver.h"

namespace mpsx::gpu {

// Gives a device's current CUstream.
using CurrentStream = std::function<void*(int device)>;

// Loads both libraries, but does not initialise CUDA.
std::unique_ptr<Driver> make_cuda_driver(const std::string& nvrtc_path, CurrentStream stream);

}  // namespace mpsx::gpu
