#include "csrc/runtime/engine.h"

#include "csrc/delegate/base.h"
#include "csrc/delegate/delegate.h"
#include "csrc/gpu/cuda/driver.h"
#include "csrc/gpu/emulator/driver.h"
#include "csrc/gpu/engine.h"
#include "csrc/gpu/metal/engine.h"
#include "csrc/host/engine.h"
#include "csrc/runtime/allocator.h"
#include "csrc/runtime/guard.h"
#include "csrc/runtime/hooks.h"
#include "csrc/runtime/host_cache.h"

namespace mpsx {
namespace {

Engine* current_engine = nullptr;

}  // namespace

void start_engine(const std::string& name, int devices, const std::string& nvrtc_path) {
  TORCH_CHECK(!current_engine, "the device has already started");
  host::kernels();
  if (name == "cuda") {
    set_base(cuda_base());
    const auto stream = [](int index) {
      return base().guard.getStreamNativeHandle(base().guard.getStream(base().device(index)));
    };
    current_engine = new gpu::GpuEngine(gpu::make_cuda_driver(nvrtc_path, stream), devices);
  } else if (name == "metal") {
    current_engine = gpu::metal::start();
  } else {
    TORCH_CHECK(name == "host" || name == "emulator",
                "the engines are host, metal, cuda and emulator");
    set_base(cpu_base());
    if (name == "host") {
      current_engine = new host::HostEngine;
    } else {
      current_engine = new gpu::GpuEngine(gpu::make_emulator_driver(), devices);
    }
    serve_delegated_results();
  }
  register_guard();
  register_allocator();
  register_hooks();
  register_delegate();
}

Engine& engine() { return *current_engine; }

void raise_if(Fault fault) { TORCH_CHECK(fault == Fault::None, describe(fault)); }

}  // namespace mpsx
