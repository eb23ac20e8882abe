// MPS's allocator. A buffer is mapped twice, so that the CPU's view can be taken away while the
// GPU's stays.
#include <ATen/mps/MPSAllocatorInterface.h>
#include <sys/mman.h>

#include <bit>
#include <cstring>
#include <map>
#include <mutex>
#include <set>

#include "double.h"

namespace mps_double {
namespace {

constexpr size_t kPage = 4096, kMemory = size_t(4) << 30;

struct Buffer {
  char *for_cpu, *for_gpu;
  size_t capacity, bytes;
};

struct Pool {
  std::mutex mutex;
  std::map<const void*, Buffer> buffers;
  std::multimap<size_t, void*> unused;
  std::set<const Buffer*> claimed;
  c10::CachingDeviceAllocator::DeviceStats stats;

  Buffer& at(const void* handle) {
    require(buffers.contains(handle), "this is not the handle of a buffer");
    return buffers[handle];
  }
};
Pool& pool = *new Pool;

char* map(size_t bytes, int protection, int sharing) {
  void* address = mmap(nullptr, bytes, protection, sharing | MAP_ANONYMOUS, -1, 0);
  require(address != MAP_FAILED, "mmap failed");
  return static_cast<char*>(address);
}

// As in MPS, it may be handed out again at once, with work still pending on it.
void give_back(void* handle) {
  if (!handle) return;
  const std::lock_guard lock(pool.mutex);
  pool.stats.allocated_bytes[0].decrease(pool.at(handle).capacity);
  pool.unused.emplace_hint(pool.unused.lower_bound(pool.at(handle).capacity),
                           pool.at(handle).capacity, handle);
}

#define UNUSED(...) \
  __VA_ARGS__ override { TORCH_CHECK(false, "The MPS double has no ", __func__); }

class Allocator final : public at::mps::IMPSAllocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    require(!is_on_queue(), "allocating can wait on the queue, so it deadlocks there");
    return mps_double::allocate(bytes);
  }
  void copy_data(void* to, const void* from, size_t count) const override {
    default_copy_data(to, from, count);
  }
  std::pair<const void*, uint32_t> getSharedBufferPtr(const void* handle) const override {
    const std::lock_guard lock(pool.mutex);
    return {pool.buffers.contains(handle) ? pool.at(handle).for_cpu : nullptr, 1};
  }

  bool initialized() override { return true; }
  void emptyCache(c10::MempoolId_t) override {}
  void recordStream(const c10::DataPtr&, c10::Stream) override {}
  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex) override {
    const std::lock_guard lock(pool.mutex);
    return pool.stats;
  }
  void resetAccumulatedStats(c10::DeviceIndex) override {}
  void resetPeakStats(c10::DeviceIndex) override {
    const std::lock_guard lock(pool.mutex);
    pool.stats.allocated_bytes[0].reset_peak();
  }
  std::pair<size_t, size_t> getMemoryInfo(c10::DeviceIndex device) override {
    return {kMemory - getDeviceStats(device).allocated_bytes[0].current, kMemory};
  }

  UNUSED(void freeInactiveBuffers() const)
  UNUSED(ssize_t getUnalignedBufferSize(const void*) const)
  UNUSED(at::IntArrayRef getBufferShape(const void*) const)
  UNUSED(id_t getBufferId(const void*) const)
  UNUSED(void setBufferShape(const void*, const at::IntArrayRef&) const)
  UNUSED(bool isSharedBuffer(const void*) const)
  UNUSED(c10::DataPtr allocScalarBufferWithValue(void*, size_t) const)
  UNUSED(std::string formatSize(size_t) const)
  UNUSED(void setLowWatermarkRatio(double) const)
  UNUSED(void setHighWatermarkRatio(double) const)
  UNUSED(ssize_t getLowWatermarkValue() const)
  UNUSED(size_t getLowWatermarkLimit() const)
  UNUSED(size_t getHighWatermarkLimit() const)
  UNUSED(size_t getTotalAllocatedMemory() const)
  UNUSED(size_t getCurrentAllocatedMemory() const)
  UNUSED(size_t getDriverAllocatedMemory() const)
  UNUSED(size_t getRecommendedMaxMemory() const)
  UNUSED(c10::Storage getHostAliasStorage(const c10::Storage&) const)
  UNUSED(bool recordEvents(c10::ArrayRef<const void*>) const)
  UNUSED(bool waitForEvents(c10::ArrayRef<const void*>) const)
};

}  // namespace

c10::DataPtr allocate(size_t bytes) {
  const c10::Device device(c10::kMPS, 0);
  if (bytes == 0) return {nullptr, nullptr, give_back, device};
  TORCH_CHECK(bytes <= kMemory, "MPS backend out of memory");
  const size_t capacity = std::bit_ceil(std::max(bytes, kPage));
  const std::lock_guard lock(pool.mutex);
  void* handle;
  if (const auto found = pool.unused.lower_bound(capacity);
      found != pool.unused.end() && found->first == capacity) {
    handle = pool.unused.extract(found).mapped();
  } else {
    handle = map(capacity, PROT_NONE, MAP_PRIVATE);
    char* for_cpu = map(capacity, PROT_READ | PROT_WRITE, MAP_SHARED);
    char* for_gpu = static_cast<char*>(mremap(for_cpu, 0, capacity, MREMAP_MAYMOVE));
    require(for_gpu != MAP_FAILED, "mremap failed");
    std::memset(for_gpu, 0xff, std::min(capacity, kPage));
    pool.buffers[handle] = {for_cpu, for_gpu, capacity};
    pool.stats.reserved_bytes[0].increase(capacity);
  }
  pool.at(handle).bytes = bytes;
  pool.stats.allocated_bytes[0].increase(capacity);
  return {handle, handle, give_back, device};
}

size_t size_of(const void* handle) {
  const std::lock_guard lock(pool.mutex);
  return pool.at(handle).bytes;
}

char* gpu_address(const void* handle) {
  const std::lock_guard lock(pool.mutex);
  return handle ? pool.at(handle).for_gpu : nullptr;
}

void claim_buffer(const void* handle) {
  if (!handle) return;
  const std::lock_guard lock(pool.mutex);
  const Buffer& buffer = pool.at(handle);
  if (pool.claimed.insert(&buffer).second) mprotect(buffer.for_cpu, buffer.capacity, PROT_NONE);
}

void release_buffers() {
  const std::lock_guard lock(pool.mutex);
  for (const Buffer* buffer : std::exchange(pool.claimed, {})) {
    mprotect(buffer->for_cpu, buffer->capacity, PROT_READ | PROT_WRITE);
  }
}

}  // namespace mps_double

at::mps::IMPSAllocator* at::mps::getIMPSAllocator() {
  static auto* const allocator = new mps_double::Allocator;
  return allocator;
}

// For a test, through ctypes.
extern "C" C10_EXPORT const void* double_cpu_address(const void* handle) {
  return at::mps::getIMPSAllocator()->getSharedBufferPtr(handle).first;
}
