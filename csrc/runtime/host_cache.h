// The caching allocator of the engines whose base is the CPU.
#pragma once

#include <c10/core/CachingDeviceAllocator.h>

namespace mpsx {

// Its memory is labelled as the CPU's.
c10::DeviceAllocator& host_cache();

// Caps what it may hold, as a share of the machine's (or the container's) memory.
void set_host_memory_fraction(double fraction);

// Makes it serve the allocations that the CPU's kernels make inside the base scope.
void serve_delegated_results();

}  // namespace mpsx
