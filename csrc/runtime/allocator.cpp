#include "csrc/runtime/allocator.h"

#include <c10/core/DeviceGuard.h>

#include "csrc/delegate/base.h"
#include "csrc/runtime/guard.h"

namespace mpsx {
namespace {

using c10::DeviceIndex;
using c10::StorageImpl;

void drop_reference(void* of_base) {
  c10::raw::intrusive_ptr::decref(static_cast<StorageImpl*>(of_base));
}

// Null for memory that came from outside, such as through DLPack.
StorageImpl* owner_of(const c10::DataPtr& data) {
  return data.cast_context<StorageImpl>(drop_reference);
}

c10::DataPtr refer_to(c10::Storage of_base) {
  const c10::DataPtr& data = of_base.data_ptr();
  return {data.get(), of_base.unsafeReleaseStorageImpl(), drop_reference,
          mpsx_device(data.device())};
}

class Allocator final : public c10::DeviceAllocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    base().prepare();
    return refer_to(
        {c10::Storage::use_byte_size_t(), bytes, inner().allocate(bytes), &inner(), true});
  }
  void copy_data(void* to, const void* from, size_t count) const override {
    inner().copy_data(to, from, count);
  }
  bool is_simple_data_ptr(const c10::DataPtr&) const override { return false; }

  bool initialized() override { return inner().initialized(); }
  void emptyCache(c10::MempoolId_t pool) override { inner().emptyCache(pool); }
  void recordStream(const c10::DataPtr& data, c10::Stream stream) override {
    if (const StorageImpl* owner = owner_of(data)) {
      inner().recordStream(owner->data_ptr(), base_stream(stream));
    }
  }
  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(DeviceIndex index) override {
    return inner().getDeviceStats(checked(index));
  }
  void resetAccumulatedStats(DeviceIndex index) override {
    inner().resetAccumulatedStats(checked(index));
  }
  void resetPeakStats(DeviceIndex index) override { inner().resetPeakStats(checked(index)); }
  std::pair<size_t, size_t> getMemoryInfo(DeviceIndex index) override {
    base().prepare();
    return inner().getMemoryInfo(checked(index));
  }

 private:
  static c10::DeviceAllocator& inner() { return base().allocator; }
  static DeviceIndex checked(DeviceIndex index) { return base_device({kMpsx, index}).index(); }
};

}  // namespace

c10::Allocator* allocator() {
  static c10::Allocator* const instance = new Allocator;
  return instance;
}

void register_allocator() { c10::SetAllocator(kMpsx, allocator()); }

c10::Storage base_storage(const c10::Storage& storage) {
  const c10::DataPtr& data = storage.data_ptr();
  if (StorageImpl* owner = owner_of(data))
    return c10::intrusive_ptr<StorageImpl>::reclaim_copy(owner);
  // Foreign memory gets the opposite: a base storage that keeps the mpsx one alive.
  const auto release = [](void* kept) { delete static_cast<c10::Storage*>(kept); };
  return {c10::Storage::use_byte_size_t(), storage.nbytes(),
          c10::DataPtr(data.get(), new c10::Storage(storage), release, base_device(data.device()))};
}

bool is_over(const c10::Storage& storage, const c10::Storage& of_base) {
  return owner_of(storage.data_ptr()) == of_base.unsafeGetStorageImpl();
}

c10::Storage adopt(c10::Storage of_base) {
  const size_t bytes = of_base.nbytes();
  const bool resizable = of_base.resizable();
  // Else growing it outside the base scope would take the process's CPU allocator.
  if (resizable) of_base.unsafeGetStorageImpl()->set_allocator(&base().allocator);
  return {c10::Storage::use_byte_size_t(), bytes, refer_to(std::move(of_base)), allocator(),
          resizable};
}

void refresh(const c10::Storage& storage) {
  StorageImpl* owner = owner_of(storage.data_ptr());
  if (!owner || (owner->data() == storage.data() && owner->nbytes() == storage.nbytes())) return;
  storage.set_data_ptr_noswap(refer_to(base_storage(storage)));
  storage.set_nbytes(owner->nbytes());
}

void resize_storage(const c10::Storage& storage, size_t bytes) {
  TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
  const c10::DeviceGuard guard(storage.device());
  c10::DataPtr data = allocator()->allocate(bytes);
  if (const size_t kept = std::min(bytes, storage.nbytes())) {
    allocator()->copy_data(data.get(), storage.data(), kept);
  }
  storage.set_data_ptr_noswap(std::move(data));
  storage.set_nbytes(bytes);
}

}  // namespace mpsx
