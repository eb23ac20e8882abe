#include "csrc/gpu/metal/stream.h"

#include <ATen/mps/MPSAllocatorInterface.h>
#include <ATen/mps/MPSStream.h>

#include <atomic>
#include <memory>

#include "csrc/gpu/metal/platform.h"

namespace mpsx::gpu::metal {
namespace {

// The first one: those after it tend to be its consequences.
std::atomic<std::string*> failure = nullptr;

}  // namespace

void watch_for_failure() {
  watch_command_buffer([](const char* reason) {
    std::string *none = nullptr, *first = new std::string(reason);
    if (!failure.compare_exchange_strong(none, first)) delete first;
  });
}

void raise_failure() {
  if (!failure.load(std::memory_order_relaxed)) return;
  const std::unique_ptr<std::string> reason(failure.exchange(nullptr));
  TORCH_CHECK(!reason, "The GPU did not finish its work, so recent results on mpsx are not valid: ",
              *reason);
}

void wait_for_gpu() {
  // MPS's own synchronize stays off the queue, so it races with a thread that is encoding.
  on_queue([] { at::mps::getCurrentMPSStream()->synchronize(at::mps::SyncType::COMMIT_AND_WAIT); });
  raise_failure();
}

char* contents(const void* buffer) {
  if (!buffer) return nullptr;
  const void* address = at::mps::getIMPSAllocator()->getSharedBufferPtr(buffer).first;
  TORCH_CHECK(address,
              "The CPU cannot reach this tensor, because MPS did not allocate its Metal buffer. "
              "Clone it first.");
  return static_cast<char*>(const_cast<void*>(address));
}

}  // namespace mpsx::gpu::metal
