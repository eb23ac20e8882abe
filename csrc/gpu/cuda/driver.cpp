#include "csrc/gpu/cuda/driver.h"

#include "csrc/gpu/cuda/nvrtc.h"

namespace mpsx::gpu {
namespace {

// From cuda.h. Handles are pointers, a CUdevice is an int, and a result of 0 is success.
using DeviceAddress = unsigned long long;
enum Attribute { kProcessors = 16, kThreadsPerProcessor = 39, kMajor = 75, kMinor = 76 };
constexpr unsigned kPortableAndMapped = 0x01 | 0x02;
// c10::DeviceIndex has 8 bits.
constexpr int kMaxDevices = 128;

// A function of the driver, which raises if it fails.
template <typename... Arguments>
class Call {
 public:
  Call(const Library& library, const char* name)
      : library_(library), name_(name), function_(library.find<int(Arguments...)>(name)) {}

  void operator()(Arguments... arguments) const {
    if (const int error = function_(arguments...)) {
      const char* text = nullptr;
      library_.find<int(int, const char**)>("cuGetErrorString")(error, &text);
      throw std::runtime_error(std::string("CUDA error in ") + name_ + ": " +
                               (text ? text : "unknown error"));
    }
  }

 private:
  const Library& library_;
  const char* const name_;
  int (*const function_)(Arguments...);
};

struct Api {
  const Library cuda{"libcuda.so.1"};
  Call<unsigned> init{cuda, "cuInit"};
  Call<int*, int> get_device{cuda, "cuDeviceGet"};
  Call<char*, int, int> get_name{cuda, "cuDeviceGetName"};
  Call<int*, int, int> get_attribute{cuda, "cuDeviceGetAttribute"};
  Call<void**, int> retain_context{cuda, "cuDevicePrimaryCtxRetain"};
  Call<void**> get_context{cuda, "cuCtxGetCurrent"};
  Call<void*> push_context{cuda, "cuCtxPushCurrent_v2"};
  int (*pop_context)(void**) = cuda.find<int(void**)>("cuCtxPopCurrent_v2");
  Call<void**, size_t, unsigned> allocate_on_host{cuda, "cuMemHostAlloc"};
  Call<DeviceAddress*, void*, unsigned> map{cuda, "cuMemHostGetDevicePointer_v2"};
  Call<void**, const void*> load_module{cuda, "cuModuleLoadData"};
  Call<void**, void*, const char*> get_function{cuda, "cuModuleGetFunction"};
  Call<void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, void**,
       void**>
      launch{cuda, "cuLaunchKernel"};
  Call<void*, DeviceAddress, size_t, void*> copy_to_host{cuda, "cuMemcpyDtoHAsync_v2"};
  Call<void*> synchronize{cuda, "cuStreamSynchronize"};
};

// A new thread, autograd's too, has no current context, and another may have another device's.
class InContext {
 public:
  InContext(const Api& api, void* context) : api_(api) {
    void* current = nullptr;
    api.get_context(&current);
    has_pushed_ = current != context;
    if (has_pushed_) api.push_context(context);
  }
  InContext(const InContext&) = delete;
  ~InContext() {
    if (void* popped; has_pushed_) api_.pop_context(&popped);
  }

 private:
  const Api& api_;
  bool has_pushed_;
};

class CudaDriver final : public Driver {
 public:
  CudaDriver(const std::string& nvrtc_path, CurrentStream stream)
      : nvrtc_(nvrtc_path), stream_(std::move(stream)) {}

  Target target() const override { return Target::Cuda; }

  DeviceFacts facts(int index) override {
    api_.init(0);
    int device = 0;
    api_.get_device(&device, index);
    const auto attribute = [&](Attribute which) {
      int value = 0;
      api_.get_attribute(&value, which, device);
      return value;
    };
    char name[256] = {};
    api_.get_name(name, sizeof(name) - 1, device);
    // The primary context is the one that torch's runtime calls use.
    api_.retain_context(&contexts_[index], device);
    architectures_[index] = 10 * attribute(kMajor) + attribute(kMinor);
    return {std::string("cuda (") + name + ")", nvrtc_.describe(architectures_[index]),
            int64_t(attribute(kProcessors)) * attribute(kThreadsPerProcessor)};
  }

  FaultWord make_fault_word(int device) override {
    const InContext context(api_, contexts_[device]);
    void* word = nullptr;
    DeviceAddress address = 0;
    api_.allocate_on_host(&word, sizeof(uint32_t), kPortableAndMapped);
    api_.map(&address, word, 0);
    return {{reinterpret_cast<void*>(address), sizeof(uint32_t)}, new (word) uint32_t(0)};
  }

  std::string compile(int device, const std::string& source) override {
    const Nvrtc::Output output = nvrtc_.compile(source, architectures_[device]);
    return output.cubin.empty() ? output.ptx : output.cubin;
  }

  void* load(int device, const std::string& compiled, const std::string& name) override {
    const InContext context(api_, contexts_[device]);
    void *module = nullptr, *function = nullptr;
    api_.load_module(&module, compiled.c_str());
    api_.get_function(&function, module, name.c_str());
    return function;
  }

  void launch(int device, void* kernel, int64_t groups, const Buffers& buffers, const void* params,
              size_t) override {
    const InContext context(api_, contexts_[device]);
    void* arguments[kBufferSlots + 1];
    for (int slot = 0; slot < kBufferSlots; ++slot)
      arguments[slot] = const_cast<void**>(&buffers[slot].handle);
    arguments[kBufferSlots] = const_cast<void*>(params);
    api_.launch(kernel, groups, 1, 1, kGroupThreads, 1, 1, 0, stream_(device), arguments, nullptr);
  }

  void wait(int device) override {
    const InContext context(api_, contexts_[device]);
    api_.synchronize(stream_(device));
  }

  void read(int device, Buffer from, int64_t offset, void* to, size_t bytes) override {
    const InContext context(api_, contexts_[device]);
    api_.copy_to_host(to, reinterpret_cast<DeviceAddress>(from.handle) + offset, bytes,
                      stream_(device));
    api_.synchronize(stream_(device));
  }

 private:
  const Api api_;
  const Nvrtc nvrtc_;
  const CurrentStream stream_;
  void* contexts_[kMaxDevices] = {};
  int architectures_[kMaxDevices] = {};
};

}  // namespace

std::unique_ptr<Driver> make_cuda_driver(const std::string& nvrtc_path, CurrentStream stream) {
  return std::make_unique<CudaDriver>(nvrtc_path, std::move(stream));
}

}  // namespace mpsx::gpu
