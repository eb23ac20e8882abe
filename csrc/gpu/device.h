// One GPU as the launch code sees it: kernels by name, compiled when first used, and scratch
// memory.
#pragma once

#include <c10/core/Allocator.h>

#include <map>
#include <mutex>
#include <unordered_map>

#include "csrc/gpu/kernel_id.h"

namespace mpsx::gpu {

// An operand as a kernel gets it.
struct Bound {
  Buffer buffer;
  int64_t offset;  // In elements.
};

// The base's allocator keeps it for the current stream, so it may go as soon as its last kernel is
// launched.
struct Scratch {
  c10::DataPtr memory;
  Buffer buffer;
};

class Device {
 public:
  Device(Driver& driver, int index)
      : facts(driver.facts(index)),
        driver_(driver),
        index_(index),
        fault_(driver.make_fault_word(index)) {}

  const DeviceFacts facts;

  Bound bind(const Operand& operand) const;
  Scratch scratch(int64_t bytes) const;

  // Enough groups for this many threads.
  template <typename Params>
  void launch(KernelId id, int64_t threads, const Buffers& buffers, const Params& params) {
    static_assert(sizeof(Params) + sizeof(void*) * kBufferSlots <= 4096);
    launch(id, threads, buffers, &params, sizeof(Params));
  }

  void wait() { driver_.wait(index_); }
  Immediate read(const Operand& operand);
  Fault take_fault();

  void count_launches(std::map<std::string, int64_t>& counts);

 private:
  struct Loaded {
    KernelId id;
    void* kernel;
    int64_t launches = 0;
  };

  void launch(KernelId id, int64_t threads, Buffers buffers, const void* params, size_t bytes);
  void* find(KernelId id);

  Driver& driver_;
  const int index_;
  const FaultWord fault_;
  std::mutex mutex_;
  std::unordered_map<uint32_t, Loaded> kernels_;
};

}  // namespace mpsx::gpu
