// Built without ARC, as torch's own Objective-C is.
#include "csrc/gpu/metal/platform.h"

#include <ATen/mps/MPSStream.h>

#include <exception>

namespace mpsx::gpu::metal {

Hardware hardware() {
  @autoreleasepool {
    at::mps::MPSDevice* mps = at::mps::MPSDevice::getInstance();
    id<MTLDevice> device = mps->device();
    return {[[device name] UTF8String], mps->getCoreCount(), [device maxThreadgroupMemoryLength]};
  }
}

void* exact_math_options() {
  static MTLCompileOptions* const options = [] {
    MTLCompileOptions* made = [[MTLCompileOptions alloc] init];
    [made setLanguageVersion:MTLLanguageVersion3_1];
    // Its successors need macOS 15, where this still sets both of them.
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wdeprecated-declarations"
    [made setFastMathEnabled:NO];
#pragma clang diagnostic pop
    return made;
  }();
  return options;
}

void with_autorelease_pool(c10::function_ref<void()> work) {
  // A pool that an exception leaves is not drained.
  std::exception_ptr error;
  @autoreleasepool {
    try {
      work();
    } catch (...) {
      error = std::current_exception();
    }
  }
  if (error) std::rethrow_exception(error);
}

void on_queue(c10::function_ref<void()> work) {
  at::mps::dispatch_sync_with_rethrow(at::mps::getCurrentMPSStream()->queue(), ^{
    with_autorelease_pool(work);
  });
}

void watch_command_buffer(void (*report)(const char* reason)) {
  MPSCommandBuffer* open = at::mps::getCurrentMPSStream()->commandBuffer();
  [open addCompletedHandler:^(id<MTLCommandBuffer> done) {
    if ([done status] != MTLCommandBufferStatusError) return;
    @autoreleasepool {
      const char* reason = [[[done error] localizedDescription] UTF8String];
      report(reason ? reason : "Metal gave no reason");
    }
  }];
}

}  // namespace mpsx::gpu::metal
