#include "csrc/runtime/engine.h"

#include "csrc/delegate/base.h"
#include "csrc/delegate/delegate.h"
#include "csrc/host/engine.h"
#include "csrc/runtime/allocator.h"
#include "csrc/runtime/guard.h"
#include "csrc/runtime/hooks.h"
#include "csrc/runtime/host_cache.h"

namespace mpsx {
namespace {

Engine* current_engine = nullptr;

}  // namespace

void start_engine(const std::string& name) {
  TORCH_CHECK(!current_engine, "the device has already started");
  TORCH_CHECK(name == "host", "there is no such engine in this build");
  host::kernels();
  current_engine = new host::HostEngine;
  set_base(cpu_base());
  serve_delegated_results();
  register_guard();
  register_allocator();
  register_hooks();
  register_delegate();
}

Engine& engine() { return *current_engine; }

void raise_if(Fault fault) { TORCH_CHECK(fault == Fault::None, describe(fault)); }

}  // namespace mpsx
