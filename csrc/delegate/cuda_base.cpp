// CUDA as a base. Its guard, hooks and allocator are all reached through c10's registries, so
// nothing links against CUDA.
#include <ATen/Context.h>
#include <pthread.h>

#include <atomic>

#include "csrc/delegate/base.h"

namespace mpsx {
namespace {

enum class Life { Unused, Started, Forked };
std::atomic<Life> life = Life::Unused;

void prepare() {
  if (life.load(std::memory_order_acquire) == Life::Started) return;
  TORCH_CHECK(life != Life::Forked,
              "Cannot use mpsx in a process that was forked after the GPU was used. Start it with "
              "multiprocessing's 'spawn' method instead.");
  at::globalContext().lazyInitDevice(c10::kCUDA);
  life = Life::Started;
}

}  // namespace

const Base& cuda_base() {
  TORCH_CHECK(at::detail::getCUDAHooks().isBuilt(), "this torch was built without CUDA");
  pthread_atfork(nullptr, nullptr, [] {
    if (life == Life::Started) life = Life::Forked;
  });
  static const Base cuda = {c10::kCUDA,
                            c10::DispatchKey::CUDA,
                            *c10::impl::getDeviceGuardImpl(c10::kCUDA),
                            at::detail::getCUDAHooks(),
                            *c10::getDeviceAllocator(c10::kCUDA),
                            prepare};
  return cuda;
}

}  // namespace mpsx
