#include "csrc/runtime/generator.h"

#include <mutex>
#include <vector>

#include "csrc/delegate/base.h"
#include "csrc/runtime/guard.h"

namespace mpsx {
namespace {

class GeneratorImpl final : public c10::GeneratorImpl {
 public:
  explicit GeneratorImpl(at::Generator of_base)
      : c10::GeneratorImpl(mpsx_device(of_base.device()),
                           c10::DispatchKeySet(c10::DispatchKey::PrivateUse1)),
        inner(std::move(of_base)) {}

  void set_current_seed(uint64_t seed) override { Locked(inner)->set_current_seed(seed); }
  uint64_t current_seed() const override { return Locked(inner)->current_seed(); }
  uint64_t seed() override { return Locked(inner)->seed(); }
  void set_state(const c10::TensorImpl& state) override { Locked(inner)->set_state(state); }
  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    return Locked(inner)->get_state();
  }

  // The CPU's has no offset, but copying or pickling any other device's generator asks for it.
  uint64_t get_offset() const override { return has_offset() ? Locked(inner)->get_offset() : 0; }
  void set_offset(uint64_t offset) override {
    if (has_offset() || offset != 0) Locked(inner)->set_offset(offset);
  }

  const at::Generator inner;

 private:
  // The base's kernels lock the base's generator, not this one.
  struct Locked {
    explicit Locked(const at::Generator& generator)
        : impl(generator.unsafeGetGeneratorImpl()), lock(impl->mutex_) {}
    c10::GeneratorImpl* operator->() const { return impl; }
    c10::GeneratorImpl* impl;
    std::lock_guard<std::mutex> lock;
  };

  bool has_offset() const { return !inner.device().is_cpu(); }
  c10::GeneratorImpl* clone_impl() const override {
    return new GeneratorImpl(at::Generator(Locked(inner)->clone()));
  }
};

c10::DeviceIndex checked(c10::DeviceIndex index) {
  return mpsx_device(base_device({kMpsx, index})).index();
}

}  // namespace

const at::Generator& default_generator(c10::DeviceIndex index) {
  static const auto& generators = *[] {
    auto* all = new std::vector<at::Generator>;
    for (c10::DeviceIndex i = 0; i < base().guard.deviceCount(); ++i) {
      all->push_back(at::make_generator<GeneratorImpl>(base().hooks.getDefaultGenerator(i)));
    }
    return all;
  }();
  return generators[checked(index)];
}

at::Generator new_generator(c10::DeviceIndex index) {
  return at::make_generator<GeneratorImpl>(base().hooks.getNewGenerator(checked(index)));
}

at::Generator base_generator(const at::Generator& generator) {
  TORCH_CHECK(generator.device().type() == kMpsx,
              "Expected a 'mpsx' device type for generator but found '", generator.device().type(),
              "'. Make one with torch.Generator(\"mpsx\").");
  return generator.get<GeneratorImpl>()->inner;
}

}  // namespace mpsx
