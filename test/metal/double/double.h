// A test double of torch's MPS runtime, for Linux. It defines the symbols that the Metal engine
// takes from torch and from platform.mm, and is strict where Metal is.
#pragma once

#include <c10/core/Allocator.h>

#include <cstdio>
#include <cstdlib>
#include <functional>

namespace mps_double {

// For what would crash, hang or race on a Mac, where no exception could be caught.
inline void require(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "MPS double: %s\n", rule);
  std::abort();
}

// buffers.cpp. A handle points at nothing readable.
c10::DataPtr allocate(size_t bytes);
size_t size_of(const void* handle);
char* gpu_address(const void* handle);
// From now until `release_buffers`, the CPU faults if it touches the buffer.
void claim_buffer(const void* handle);
void release_buffers();

// stream.cpp. All but the first are for a thread that is on the queue.
bool is_on_queue();
void open_command_buffer();
void defer(std::function<void()> work);
// Runs the deferred work, as the GPU may at any time. Its buffers stay claimed.
void catch_up();

}  // namespace mps_double
