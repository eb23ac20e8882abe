#include "csrc/gpu/device.h"

#include <c10/core/DeviceGuard.h>

#include "csrc/delegate/base.h"
#include "csrc/gpu/disk_cache.h"
#include "csrc/gpu/source.h"

namespace mpsx::gpu {

Bound Device::bind(const Operand& operand) const {
  // Kernels take every buffer to start on a vector, which memory from DLPack need not.
  const auto address = reinterpret_cast<uintptr_t>(operand.buffer);
  const int64_t lead = driver_.target() == Target::Metal ? 0 : address % kVectorBytes;
  TORCH_CHECK(lead % size_of(operand.dtype) == 0, "A tensor's memory is not aligned for its dtype");
  return {{reinterpret_cast<void*>(address - lead), operand.extent + lead},
          (operand.offset + lead) / size_of(operand.dtype)};
}

Scratch Device::scratch(int64_t bytes) const {
  const c10::DeviceGuard guard(c10::Device(kMpsx, index_));
  c10::DataPtr memory = base().allocator.allocate(bytes);
  const Buffer buffer = {memory.get(), bytes};
  return {std::move(memory), buffer};
}

void* Device::find(KernelId id) {
  const std::lock_guard lock(mutex_);
  auto found = kernels_.find(id.key());
  if (found == kernels_.end()) {
    const std::string source = source_for(driver_.target(), {&id, 1});
    const auto compile = [&] { return driver_.compile(index_, source); };
    const std::string compiled = facts.compiler.empty()
                                     ? compile()
                                     : cached_on_disk(facts.compiler + "\n" + source, compile);
    found = kernels_.emplace(id.key(), Loaded{id, driver_.load(index_, compiled, id.name())}).first;
  }
  ++found->second.launches;
  return found->second.kernel;
}

void Device::launch(KernelId id, int64_t threads, Buffers buffers, const void* params,
                    size_t bytes) {
  const int64_t groups = ceil_div(threads, kGroupThreads);
  if (groups == 0) return;
  TORCH_CHECK(groups <= INT32_MAX, "This operation needs more than 2^39 GPU threads");
  // Metal wants every slot bound.
  for (Buffer& buffer : buffers) {
    if (!buffer.handle) buffer = {fault_.buffer.handle, 0};
  }
  buffers[kFaultSlot] = fault_.buffer;
  driver_.launch(index_, find(id), groups, buffers, params, bytes);
}

Immediate Device::read(const Operand& operand) {
  Immediate value;
  driver_.read(index_, {operand.buffer, operand.extent}, operand.offset, value.bytes,
               size_of(operand.dtype));
  return value;
}

Fault Device::take_fault() {
  if (__atomic_load_n(fault_.on_host, __ATOMIC_RELAXED) == 0) return Fault::None;
  // Other threads of the same kernel may still be about to report it.
  wait();
  return Fault(__atomic_exchange_n(fault_.on_host, 0, __ATOMIC_RELAXED));
}

void Device::count_launches(std::map<std::string, int64_t>& counts) {
  const std::lock_guard lock(mutex_);
  for (const auto& [key, loaded] : kernels_) counts[loaded.id.name()] += loaded.launches;
}

}  // namespace mpsx::gpu
