#include "csrc/runtime/host_cache.h"

#include <c10/core/CPUAllocator.h>
#include <c10/util/flat_hash_map.h>
#include <pthread.h>
#include <unistd.h>

#include <fstream>
#include <mutex>
#include <vector>

#include "csrc/delegate/base.h"
#include "csrc/runtime/heap.h"
#include "csrc/runtime/poison.h"

namespace mpsx {
namespace {

using c10::CachingAllocator::format_size;
using c10::CachingAllocator::StatType;
using c10::CachingDeviceAllocator::DeviceStats;

constexpr size_t kAlignment = 64;
// Small blocks have their own heap, so that a long-lived one does not split a large range.
constexpr size_t kMaxSmallBlock = 1 << 20;
// The tiniest skip the heap's trees: they wait in a list for each size, up to a total.
constexpr size_t kMaxListedBlock = 16 << 10;
constexpr size_t kMaxListedBytes = 4 << 20;
// Before it maps more, the cache shrinks to the peak of live bytes, plus this share and this much.
constexpr size_t kSlackDivisor = 8;
constexpr size_t kSlackBytes = 16 << 20;

size_t machine_memory() {
  size_t bytes = size_t(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  for (const char* path :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (size_t limit = 0; std::ifstream(path) >> limit) bytes = std::min(bytes, limit);
  }
  return bytes;
}

class HostCache final : public c10::DeviceAllocator {
 public:
  // Never destroyed: tensors outlive static destructors.
  static HostCache& instance() {
    static HostCache& cache = *new HostCache;
    return cache;
  }

  c10::DataPtr allocate(size_t requested) override {
    char* block = requested ? take(requested) : nullptr;
    return {block, block, raw_deleter(), c10::kCPU};
  }

  c10::DeleterFnPtr raw_deleter() const override {
    return [](void* block) { instance().try_free(block); };
  }

  // Returns false for memory that is not ours.
  bool try_free(void* block) {
    const std::lock_guard lock(mutex_);
    const auto found = live_.find(block);
    if (found == live_.end()) return false;
    const size_t requested = found->second, bytes = block_size(requested);
    live_.erase(found);
    poison(block, bytes);
    if (bytes <= kMaxListedBlock && listed_bytes_ + bytes <= kMaxListedBytes) {
      listed_[bytes / kAlignment].push_back(static_cast<char*>(block));
      listed_bytes_ += bytes;
    } else {
      heap(pool_of(bytes)).give(static_cast<char*>(block), bytes);
    }
    count_block(block, requested, -1);
    return true;
  }

  void copy_data(void* to, const void* from, size_t count) const override {
    default_copy_data(to, from, count);
  }

  bool initialized() override { return true; }
  void recordStream(const c10::DataPtr&, c10::Stream) override {}

  void emptyCache(c10::MempoolId_t) override {
    const std::lock_guard lock(mutex_);
    release(SIZE_MAX);
    high_water_ = 0;
  }

  DeviceStats getDeviceStats(c10::DeviceIndex) override {
    const std::lock_guard lock(mutex_);
    DeviceStats stats = stats_;
    // With no streams, a block is active exactly while it is allocated.
    stats.active = stats.allocation;
    stats.active_bytes = stats.allocated_bytes;
    return stats;
  }

  void resetAccumulatedStats(c10::DeviceIndex) override {
    const std::lock_guard lock(mutex_);
    for_each_stat([](auto& stat) { stat.reset_accumulated(); });
    stats_.num_alloc_retries = stats_.num_ooms = 0;
    stats_.num_device_alloc = stats_.num_device_free = 0;
  }

  void resetPeakStats(c10::DeviceIndex) override {
    const std::lock_guard lock(mutex_);
    for_each_stat([](auto& stat) { stat.reset_peak(); });
  }

  std::pair<size_t, size_t> getMemoryInfo(c10::DeviceIndex) override {
    const std::lock_guard lock(mutex_);
    return {total_ - reserved(), total_};
  }

  void set_fraction(double fraction) {
    const std::lock_guard lock(mutex_);
    limit_ = size_t(fraction * double(total_));
  }

 private:
  HostCache() {
    // A DataLoader may fork while another thread allocates.
    const auto unlock = [] { instance().mutex_.unlock(); };
    pthread_atfork([] { instance().mutex_.lock(); }, unlock, unlock);
  }

  static size_t block_size(size_t requested) {
    return (requested + kRedZone + kAlignment - 1) / kAlignment * kAlignment;
  }
  static StatType pool_of(size_t bytes) {
    return bytes <= kMaxSmallBlock ? StatType::SMALL_POOL : StatType::LARGE_POOL;
  }
  Heap& heap(StatType pool) { return heaps_[pool == StatType::LARGE_POOL]; }
  size_t allocated() const { return stats_.allocated_bytes[0].current; }
  size_t reserved() const { return stats_.reserved_bytes[0].current; }

  char* take(size_t requested) {
    const std::lock_guard lock(mutex_);
    if (requested > limit_) out_of_memory(requested);
    const size_t bytes = block_size(requested);
    char* block = nullptr;
    if (bytes <= kMaxListedBlock && !listed_[bytes / kAlignment].empty()) {
      block = listed_[bytes / kAlignment].back();
      listed_[bytes / kAlignment].pop_back();
      listed_bytes_ -= bytes;
    } else if (!(block = heap(pool_of(bytes)).take(bytes))) {
      grow(bytes);
      block = heap(pool_of(bytes)).take(bytes);
    }
    live_.emplace(block, requested);
    unpoison(block, requested);
    count_block(block, requested, 1);
    high_water_ = std::max(high_water_, allocated());
    return block;
  }

  void grow(size_t bytes) {
    const size_t pages = Heap::whole_pages(bytes);
    const size_t peak = std::max(high_water_, allocated() + bytes);
    const size_t budget = std::min(limit_, peak + peak / kSlackDivisor + kSlackBytes);
    if (reserved() + pages > budget) release(reserved() + pages - budget);
    const auto try_map = [&] {
      return reserved() + pages <= limit_ && heap(pool_of(bytes)).grow(pages);
    };
    if (!try_map()) {
      ++stats_.num_alloc_retries;
      release(SIZE_MAX);
      if (!try_map()) out_of_memory(bytes);
    }
    ++stats_.num_device_alloc;
    count(stats_.reserved_bytes, pool_of(bytes), pages, 1);
  }

  void release(size_t bytes) {
    for (const StatType pool : {StatType::LARGE_POOL, StatType::SMALL_POOL}) {
      if (pool == StatType::SMALL_POOL) empty_lists();
      const size_t released = heap(pool).release(bytes);
      count(stats_.reserved_bytes, pool, released, -1);
      stats_.num_device_free += released > 0;
      if (released >= bytes) return;
      bytes -= released;
    }
  }

  void empty_lists() {
    for (size_t i = 0; i < std::size(listed_); ++i) {
      for (char* block : listed_[i]) heap(StatType::SMALL_POOL).give(block, i * kAlignment);
      listed_[i].clear();
    }
    listed_bytes_ = 0;
  }

  [[noreturn]] void out_of_memory(size_t bytes) {
    release(SIZE_MAX);
    high_water_ = 0;
    ++stats_.num_ooms;
    C10_THROW_ERROR(OutOfMemoryError,
                    c10::str("mpsx out of memory. Tried to allocate ", format_size(bytes),
                             ", with ", format_size(allocated()),
                             " already allocated and a limit of ", format_size(limit_), "."));
  }

  static void count(c10::CachingAllocator::StatArray& stats, StatType pool, size_t amount,
                    int sign) {
    for (const StatType type : {StatType::AGGREGATE, pool}) {
      sign > 0 ? stats[size_t(type)].increase(amount) : stats[size_t(type)].decrease(amount);
    }
  }

  void count_block(void* block, size_t requested, int sign) {
    const size_t bytes = block_size(requested);
    count(stats_.allocation, pool_of(bytes), 1, sign);
    count(stats_.allocated_bytes, pool_of(bytes), bytes, sign);
    count(stats_.requested_bytes, pool_of(bytes), requested, sign);
    c10::reportMemoryUsageToProfiler(block, sign * int64_t(bytes), allocated(), reserved(),
                                     c10::Device(kMpsx, 0));
  }

  template <typename F>
  void for_each_stat(F f) {
    for (auto* stats : {&stats_.allocation, &stats_.allocated_bytes, &stats_.requested_bytes,
                        &stats_.reserved_bytes}) {
      for (auto& stat : *stats) f(stat);
    }
  }

  std::mutex mutex_;
  Heap heaps_[2];
  std::vector<char*> listed_[kMaxListedBlock / kAlignment + 1];
  size_t listed_bytes_ = 0;
  ska::flat_hash_map<void*, size_t> live_;  // The requested size of each block in use.
  DeviceStats stats_;
  size_t high_water_ = 0;  // Of allocated bytes. Unlike the statistic, users cannot reset it.
  const size_t total_ = machine_memory();
  size_t limit_ = total_;
};

// Stands in for the process's CPU allocator, and leaves ordinary CPU tensors to it.
class ScopedCpuAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    return BaseScope::is_active() ? host_cache().allocate(bytes) : stock()->allocate(bytes);
  }

  // oneDNN keeps only the address, and may free it in another scope.
  c10::DeleterFnPtr raw_deleter() const override {
    return [](void* block) {
      if (!HostCache::instance().try_free(block)) stock()->raw_deallocate(block);
    };
  }

  void copy_data(void* to, const void* from, size_t count) const override {
    default_copy_data(to, from, count);
  }

  static c10::Allocator* stock() {
    static c10::Allocator* const allocator = c10::GetCPUAllocator();
    return allocator;
  }
};

}  // namespace

c10::DeviceAllocator& host_cache() { return HostCache::instance(); }

void set_host_memory_fraction(double fraction) { HostCache::instance().set_fraction(fraction); }

void serve_delegated_results() {
  ScopedCpuAllocator::stock();
  c10::SetCPUAllocator(new ScopedCpuAllocator);
}

}  // namespace mpsx
