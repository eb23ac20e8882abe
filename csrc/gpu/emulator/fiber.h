// A stack of its own, so that a GPU thread can stop in the middle of a kernel. swapcontext would
// make a system call at every switch.
#pragma once

#include <cstddef>
#include <memory>

namespace mpsx::gpu {

class Fiber {
 public:
  // Forgets whatever it was running. The body must end by pausing.
  void start(void (*body)());
  // Runs it until it pauses.
  void resume();
  // From inside it.
  void pause();

 private:
  static void enter();

  std::unique_ptr<char[]> stack_;
  void (*body_)() = nullptr;
  void* own_ = nullptr;     // Its stack pointer, while it is paused.
  void* caller_ = nullptr;  // The caller's, while it runs.
  [[maybe_unused]] const void* caller_stack_ = nullptr;
  [[maybe_unused]] size_t caller_stack_bytes_ = 0;
};

}  // namespace mpsx::gpu
