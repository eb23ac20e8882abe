// What torch's C++ interface to Metal leaves out. This is all that is Objective-C.
#pragma once

#include <c10/util/FunctionRef.h>

#include <cstdint>
#include <string>

namespace mpsx::gpu::metal {

struct Hardware {
  std::string name;
  int64_t cores;  // 0 if the system does not tell, as in a virtual machine.
  uint64_t threadgroup_bytes;
};
Hardware hardware();

// An MTLCompileOptions for Metal 3.1 with no fast math. It lasts for ever.
void* exact_math_options();

// A thread of Python's or autograd's has no pool of its own.
void with_autorelease_pool(c10::function_ref<void()> work);

// Runs it on the serial queue that guards MPS's stream. It must not allocate or call an operator.
void on_queue(c10::function_ref<void()> work);

// Call it on the queue. If the stream's open command buffer fails, `report` is called on another
// thread, before any wait for that buffer returns.
void watch_command_buffer(void (*report)(const char* reason));

}  // namespace mpsx::gpu::metal
