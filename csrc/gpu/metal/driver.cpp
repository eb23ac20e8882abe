#include "csrc/gpu/metal/driver.h"

#include <ATen/core/TensorBase.h>
#include <ATen/mps/MPSAllocatorInterface.h>
#include <ATen/native/mps/MetalShaderLibrary.h>

#include <cstring>

#include "csrc/gpu/metal/platform.h"
#include "csrc/gpu/metal/stream.h"

namespace mpsx::gpu::metal {
namespace {

using at::native::mps::MetalKernelFunction;
using at::native::mps::MetalShaderLibrary;

// torch's MPSDevice.h gives a core 16 x 8 ALUs of 24 threads.
constexpr int64_t kThreadsPerCore = 3072;
// The smallest M1 has this many.
constexpr int64_t kFewestCores = 7;

const c10::Device kMps(c10::kMPS, 0);

class MetalDriver final : public Driver {
 public:
  explicit MetalDriver(Thresholds thresholds) : thresholds_(thresholds) {}

  Target target() const override { return Target::Metal; }

  // It names no compiler, because Metal keeps a cache of its own on disk.
  DeviceFacts facts(int) override {
    const Hardware gpu = hardware();
    const std::string name = "metal (" + gpu.name + ")";
    if (thresholds_ == Thresholds::Low) return {name, "", kLowThreads, kLowNarrowLimit};
    return {name, "", std::max(gpu.cores, kFewestCores) * kThreadsPerCore};
  }

  FaultWord make_fault_word(int) override {
    fault_word_ = at::mps::getIMPSAllocator()->allocate(sizeof(uint32_t));
    wait_for_gpu();
    return {{fault_word_.get(), sizeof(uint32_t)}, new (contents(fault_word_.get())) uint32_t(0)};
  }

  std::string compile(int, const std::string& source) override { return source; }

  void* load(int, const std::string& source, const std::string& name) override {
    std::unique_ptr<Kernel> kernel;
    with_autorelease_pool([&] { kernel = std::make_unique<Kernel>(source, name); });
    const MetalKernelFunction& function = *kernel->function;
    TORCH_CHECK(function.getThreadExecutionWidth() == kSimdLanes &&
                    function.getMaxThreadsPerThreadgroup() >= kGroupThreads &&
                    function.getStaticThreadGroupMemoryLength() <= hardware().threadgroup_bytes,
                "This GPU cannot run the kernel ", name, " in groups of ", int(kGroupThreads),
                " threads and simdgroups of ", int(kSimdLanes),
                ". MPSX_ENGINE=host chooses the engine that runs on the CPU.");
    return kernel.release();
  }

  void launch(int, void* kernel, int64_t groups, const Buffers& buffers, const void* params,
              size_t params_bytes) override {
    MetalKernelFunction& function = *static_cast<Kernel*>(kernel)->function;
    function.runCommandBlock([&] {
      watch_for_failure();
      function.startEncoding();
      for (int slot = 0; slot < kBufferSlots; ++slot) {
        carrier_.storage().set_data_ptr_noswap({buffers[slot].handle, kMps});
        function.setArg(slot, carrier_);
      }
      function.setArg(kBufferSlots, params, params_bytes);
      // It counts threads, and a position has 32 bits, so each group is a row of the grid.
      const uint64_t grid[] = {kGroupThreads, uint64_t(groups)}, group[] = {kGroupThreads, 1};
      function.dispatch(c10::ArrayRef<uint64_t>(grid), c10::ArrayRef<uint64_t>(group));
    });
  }

  void wait(int) override { wait_for_gpu(); }

  void read(int, Buffer from, int64_t offset, void* to, size_t bytes) override {
    wait_for_gpu();
    std::memcpy(to, contents(from.handle) + offset, bytes);
  }

 private:
  // Given no options, torch would choose the language by the system and fast math by
  // PYTORCH_MPS_FAST_MATH.
  struct Kernel {
    Kernel(const std::string& source, const std::string& name)
        : library(source, 0, exact_math_options()), function(library.getKernelFunction(name)) {}

    MetalShaderLibrary library;
    const std::shared_ptr<MetalKernelFunction> function;
  };

  const Thresholds thresholds_;
  c10::DataPtr fault_word_;
  // torch binds only tensors, so this one takes each buffer in turn. The queue guards it.
  const at::TensorBase carrier_ = at::detail::make_tensor_base<c10::TensorImpl>(
      c10::Storage(c10::Storage::use_byte_size_t(), 0, c10::DataPtr(nullptr, kMps)),
      c10::DispatchKeySet(c10::DispatchKey::MPS), caffe2::TypeMeta::Make<uint8_t>());
};

}  // namespace

std::unique_ptr<Driver> make_driver(Thresholds thresholds) {
  return std::make_unique<MetalDriver>(thresholds);
}

}  // namespace mpsx::gpu::metal
