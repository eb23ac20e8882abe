// Runs the kernels on Apple's GPUs, in MPS's stream and on MPS's buffers.
#pragma once

#include <memory>

#include "csrc/gpu/driver.h"

namespace mpsx::gpu::metal {

// With low thresholds, small inputs reach every strategy.
enum class Thresholds { Usual, Low };
constexpr int64_t kLowThreads = 2048;
constexpr int64_t kLowNarrowLimit = 1 << 18;

std::unique_ptr<Driver> make_driver(Thresholds thresholds);

}  // namespace mpsx::gpu::metal
