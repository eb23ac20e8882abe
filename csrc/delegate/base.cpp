#include "csrc/delegate/base.h"

#include <ATen/Context.h>
#include <pthread.h>

#include <atomic>

namespace mpsx {
namespace {

const Base* current_base = nullptr;
thread_local int scope_depth = 0;

enum class Life { Unused, Started, Forked };
std::atomic<Life> life = Life::Unused;

}  // namespace

const Base& base() { return *current_base; }
void set_base(const Base& chosen) { current_base = &chosen; }

void prepare_gpu() {
  if (life.load(std::memory_order_acquire) == Life::Started) return;
  TORCH_CHECK(life != Life::Forked,
              "Cannot use mpsx in a process that was forked after the GPU was used. Start it with "
              "multiprocessing's 'spawn' method instead.");
  // MPS starts each of its parts when it is first used.
  if (base().type == c10::kCUDA) at::globalContext().lazyInitDevice(c10::kCUDA);
  [[maybe_unused]] static const int once =
      pthread_atfork(nullptr, nullptr, [] { life = Life::Forked; });
  life = Life::Started;
}

BaseScope::BaseScope() { ++scope_depth; }
BaseScope::~BaseScope() { --scope_depth; }
bool BaseScope::is_active() { return scope_depth > 0; }

}  // namespace mpsx
