// All that differs between GPUs. A driver knows nothing of operators.
#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace mpsx::gpu {

#include "metal/kernels/params.h"

enum class Target { Metal, Cuda, Emulator };

struct Buffer {
  void* handle = nullptr;  // An address, except for Metal.
  int64_t bytes = 0;
};
using Buffers = std::array<Buffer, kBufferSlots>;

struct DeviceFacts {
  std::string name;
  // The compiler, its options and its target. If empty, its output is not kept on disk.
  std::string compiler;
  // How many threads fill the device. Work is split until there are a few times as many.
  int64_t threads = 0;
  // Counts and offsets up to this are indexed in 32 bits.
  int64_t narrow_limit = (int64_t(1) << 31) - (1 << 25);
};

// The word that kernels report a Fault in.
struct FaultWord {
  Buffer buffer;
  uint32_t* on_host = nullptr;
};

// Work goes to the base's current stream. Errors are exceptions.
class Driver {
 public:
  virtual ~Driver() = default;

  virtual Target target() const = 0;
  // These two are asked once for each device.
  virtual DeviceFacts facts(int device) = 0;
  virtual FaultWord make_fault_word(int device) = 0;

  virtual std::string compile(int device, const std::string& source) = 0;
  // The kernel stays loaded for ever.
  virtual void* load(int device, const std::string& compiled, const std::string& name) = 0;
  virtual void launch(int device, void* kernel, int64_t groups, const Buffers& buffers,
                      const void* params, size_t params_bytes) = 0;

  virtual void wait(int device) = 0;
  // Waits too.
  virtual void read(int device, Buffer from, int64_t offset, void* to, size_t bytes) = 0;
};

}  // namespace mpsx::gpu
