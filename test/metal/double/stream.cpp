// MPS's stream, guard, hooks and generator, and what platform.mm does with the stream.
#include <ATen/EmptyTensor.h>
#include <ATen/detail/MPSHooksInterface.h>
#include <ATen/mps/MPSAllocatorInterface.h>
#include <ATen/mps/MPSStream.h>

#include <mutex>
#include <set>

#include "csrc/delegate/base.h"
#include "csrc/gpu/metal/platform.h"
#include "double.h"

// The tests reach these through ctypes.
extern "C" {
C10_EXPORT int double_waits = 0;
C10_EXPORT bool double_times_out = false;
}

namespace mps_double {
namespace {

using c10::Device;

std::mutex queue;
thread_local bool holds_queue = false;

struct CommandBuffer {
  std::vector<std::function<void()>> work;
  std::set<void (*)(const char*)> handlers;
  std::string error;
};
std::optional<CommandBuffer>& open = *new std::optional<CommandBuffer>;

void commit_and_wait() {
  require(holds_queue, "a wait off the queue races with other threads");
  if (!open) return;
  ++double_waits;
  if (std::exchange(double_times_out, false)) open->error = "Caused GPU Timeout Error";
  catch_up();
  release_buffers();
  // Like torch, this does not look at the error itself.
  for (const auto handler : open->handlers) {
    if (!open->error.empty()) handler(open->error.c_str());
  }
  open.reset();
}

class Generator final : public c10::GeneratorImpl {
 public:
  Generator() : GeneratorImpl({c10::kMPS, 0}, c10::DispatchKeySet(c10::DispatchKey::MPS)) {}

  void set_current_seed(uint64_t seed) override { state_ = {seed, 0}; }
  uint64_t current_seed() const override { return state_[0]; }
  uint64_t seed() override {
    set_current_seed(c10::detail::getNonDeterministicRandom());
    return current_seed();
  }
  void set_offset(uint64_t offset) override { state_[1] = offset; }
  uint64_t get_offset() const override { return state_[1]; }
  void set_state(const c10::TensorImpl& state) override {
    TORCH_CHECK(state.numel() == sizeof(state_), "RNG state is wrong size");
    std::memcpy(&state_, state.data(), sizeof(state_));
  }
  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    const at::TensorBase state = at::detail::empty_cpu({sizeof(state_)}, at::kByte);
    std::memcpy(state.data_ptr(), &state_, sizeof(state_));
    return state.getIntrusivePtr();
  }

 private:
  c10::GeneratorImpl* clone_impl() const override {
    auto* copy = new Generator;
    copy->state_ = state_;
    return copy;
  }

  std::array<uint64_t, 2> state_ = {1, 0};
};

class Hooks final : public at::MPSHooksInterface {
 public:
  bool hasMPS() const override { return !std::getenv("DOUBLE_NO_GPU"); }
  bool hasPrimaryContext(c10::DeviceIndex) const override { return true; }
  const at::Generator& getDefaultGenerator(c10::DeviceIndex) const override { return generator_; }
  at::Generator getNewGenerator(c10::DeviceIndex) const override {
    return at::make_generator<Generator>();
  }
  c10::Allocator* getPinnedMemoryAllocator() const override { return at::mps::getIMPSAllocator(); }

 private:
  const at::Generator generator_ = getNewGenerator(0);
};

// An event is only a point that is waited for at once.
class Guard final : public c10::impl::DeviceGuardImplInterface {
 public:
  c10::DeviceType type() const override { return c10::kMPS; }
  c10::DeviceIndex deviceCount() const noexcept override { return 1; }
  Device getDevice() const override { return {c10::kMPS, 0}; }
  Device exchangeDevice(Device) const override { return getDevice(); }
  void setDevice(Device) const override {}
  void uncheckedSetDevice(Device) const noexcept override {}
  c10::Stream getStream(Device) const override {
    return c10::Stream(c10::Stream::DEFAULT, getDevice());
  }
  c10::Stream exchangeStream(c10::Stream stream) const override { return stream; }

  void record(void** event, const c10::Stream& stream, c10::DeviceIndex index,
              c10::EventFlag flag) const override {
    mpsx::gpu::metal::on_queue(commit_and_wait);
    cpu().record(event, stream, index, flag);
  }
  void destroyEvent(void* event, c10::DeviceIndex index) const noexcept override {
    cpu().destroyEvent(event, index);
  }
  bool queryEvent(void*) const override { return true; }
  void synchronizeEvent(void*) const override {}
  double elapsedTime(void* start, void* end, c10::DeviceIndex index) const override {
    return cpu().elapsedTime(start, end, index);
  }

 private:
  static const DeviceGuardImplInterface& cpu() { return mpsx::cpu_base().guard; }
};
C10_REGISTER_GUARD_IMPL(MPS, Guard)

}  // namespace

bool is_on_queue() { return holds_queue; }

void open_command_buffer() {
  require(holds_queue, "only the queue may use the command buffer");
  if (!open) open.emplace();
}

void defer(std::function<void()> work) {
  open_command_buffer();
  open->work.push_back(std::move(work));
}

void catch_up() {
  open_command_buffer();
  try {
    for (const auto& work : std::exchange(open->work, {})) {
      if (open->error.empty()) work();
    }
  } catch (const std::exception& fault) {
    open->error = fault.what();
  }
}

}  // namespace mps_double

const at::MPSHooksInterface& at::detail::getMPSHooks() {
  static const auto& hooks = *new mps_double::Hooks;
  return hooks;
}

namespace at::mps {

MPSStream::MPSStream(Stream stream) : _stream(stream) {}

MPSStream* getCurrentMPSStream() {
  static auto* const stream = new MPSStream(Stream(Stream::DEFAULT, Device(kMPS, 0)));
  return stream;
}

void MPSStream::synchronize(SyncType type) {
  if (type == SyncType::COMMIT_AND_WAIT) mps_double::commit_and_wait();
}

}  // namespace at::mps

namespace mpsx::gpu::metal {

using namespace mps_double;

void on_queue(c10::function_ref<void()> work) {
  require(!holds_queue, "entering the queue from the queue deadlocks");
  const std::lock_guard lock(queue);
  holds_queue = true;
  const std::unique_ptr<bool, void (*)(bool*)> leave(&holds_queue, [](bool* b) { *b = false; });
  with_autorelease_pool(work);
}

void watch_command_buffer(void (*report)(const char*)) {
  open_command_buffer();
  mps_double::open->handlers.insert(report);
}

}  // namespace mpsx::gpu::metal
