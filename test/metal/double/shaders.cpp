// torch's classes for compiling and encoding. The Metal source is compiled as C++, against the
// metal_stdlib beside this file, and runs on the emulator's threadgroups.
#include <ATen/core/TensorBase.h>
#include <ATen/native/mps/MetalShaderLibrary.h>

#include <cfenv>
#include <map>
#include <regex>

#include "csrc/gpu/disk_cache.h"
#include "csrc/gpu/emulator/driver.h"
#include "csrc/gpu/emulator/group.h"
#include "csrc/gpu/metal/platform.h"
#include "double.h"

namespace mps_double {
namespace {

using mpsx::gpu::EmulatedKernel;
using mpsx::gpu::kBufferSlots;
using std::string;

// From Apple's Metal feature set tables.
constexpr unsigned kMaxArguments = 31;
constexpr size_t kMaxInlineBytes = 4096, kMaxThreadgroupBytes = 32768;

// The build writes it out, with the emulator's prelude in place.
constexpr const char* kStandardLibrary =
#include "metal_stdlib.inc"
    ;

char exact_options;
thread_local int pools = 0;

struct Argument {
  const void* handle = nullptr;
  string bytes;
};
std::map<unsigned, Argument>& bound = *new std::map<unsigned, Argument>;

mpsx::gpu::Driver& emulator() {
  static auto& driver = *mpsx::gpu::make_emulator_driver().release();
  return driver;
}

void replace(string& text, const string& old, const string& with) {
  const size_t at = text.find(old);
  TORCH_CHECK(at != string::npos, "The MPS double expected the source to have: ", old);
  text.replace(at, old.size(), with);
}

// Gives the entry point the emulator's form, by the attributes of its parameters.
string as_cpp(string source, const string& name, bool has_fast_math) {
  const size_t start = source.rfind("kernel void " + name + "(");
  TORCH_CHECK(start != string::npos, "Failed to create function state object for: ", name);
  const string entry = source.substr(start);
  string arguments;
  static const std::regex attribute(R"(\[\[(\w+)(?:\((\d+)\))?\]\])");
  for (std::sregex_iterator it(entry.begin(), entry.end(), attribute), end; it != end; ++it) {
    const string slot = (*it)[2];
    const std::map<string, string> values = {
        {"buffer", slot == std::to_string(kBufferSlots) ? "emulated::Parameters()"
                                                        : "launch->buffers[" + slot + "]"},
        {"threadgroup_position_in_grid", "uint2{0, group}"},
        {"thread_index_in_threadgroup", "member"}};
    arguments += (arguments.empty() ? "" : ", ") + values.at((*it)[1]);
  }
  std::smatch shared;
  TORCH_CHECK(std::regex_search(entry, shared, std::regex(R"(threadgroup uint words\[(.*)\];)")));
  replace(source, shared[0], "uint* words = emulated::words;");
  replace(source, "kernel void " + name, "static void entry_point");
  replace(source, "inline void watch_buffer(uint, long, uint) {}", "using emulated::watch_buffer;");
  replace(source, "inline void watch_threadgroup(uint, bool) {}",
          "using emulated::watch_threadgroup;");
  replace(source, "#include <metal_stdlib>", kStandardLibrary);
  return string(has_fast_math ? "#pragma GCC optimize(\"O1,fast-math\")\n" : "") + source +
         "extern \"C\" const unsigned " + name + "_words = " + shared[1].str() + ";\n" +
         "extern \"C\" void " + name +
         "(const emulated::EmulatedLaunch* launch, uint* words, uint group, uint member) {\n"
         "  emulated::launch = launch;\n  emulated::words = words;\n  entry_point(" +
         arguments + ");\n}\n";
}

// As Apple's GPUs do, in comparisons too.
class FlushingSubnormals {
 public:
  FlushingSubnormals() {
    std::fegetenv(&before_);
    std::fenv_t flushing = before_;
#if defined(__x86_64__)
    flushing.__mxcsr |= 0x8040;
#else
    flushing.__fpcr |= 1 << 24;
#endif
    std::fesetenv(&flushing);
  }
  ~FlushingSubnormals() { std::fesetenv(&before_); }

 private:
  std::fenv_t before_;
};

}  // namespace
}  // namespace mps_double

namespace mpsx::gpu::metal {

Hardware hardware() { return {"test double", 0, mps_double::kMaxThreadgroupBytes}; }
void* exact_math_options() { return &mps_double::exact_options; }

void with_autorelease_pool(c10::function_ref<void()> work) {
  ++mps_double::pools;
  const std::unique_ptr<int, void (*)(int*)> drain(&mps_double::pools, [](int* n) { --*n; });
  work();
}

}  // namespace mpsx::gpu::metal

namespace at::native::mps {

using namespace mps_double;

MetalShaderLibrary::~MetalShaderLibrary() = default;
MTLLibrary_t MetalShaderLibrary::getLibrary() { return this; }
MTLLibrary_t MetalShaderLibrary::getLibrary(const std::initializer_list<string>&) { return this; }

std::shared_ptr<MetalKernelFunction> MetalShaderLibrary::getKernelFunction(const string& name) {
  require(pools > 0, "compiling with no autorelease pool leaks");
  // The second variable stands for a compiler that is at fault.
  const bool has_fast_math =
      (compile_options != &exact_options && std::getenv("PYTORCH_MPS_FAST_MATH")) ||
      std::getenv("DOUBLE_FAST_MATH");
  const string source = as_cpp(shaderSource, name, has_fast_math);
  const string compiled = mpsx::gpu::cached_on_disk(emulator().facts(0).compiler + source,
                                                    [&] { return emulator().compile(0, source); });
  auto* kernel = static_cast<EmulatedKernel*>(emulator().load(0, compiled, name));
  TORCH_CHECK(kernel->threadgroup_words * 4 <= kMaxThreadgroupBytes,
              "Threadgroup memory size exceeds the maximum threadgroup memory allowed");
  return std::make_shared<MetalKernelFunction>(kernel, nullptr);
}

MetalKernelFunction::MetalKernelFunction(MTLComputePipelineState_t state, MTLFunction_t function)
    : cps(state), func(function) {}
MetalKernelFunction::~MetalKernelFunction() = default;

uint64_t MetalKernelFunction::getMaxThreadsPerThreadgroup() const { return 256; }
uint64_t MetalKernelFunction::getThreadExecutionWidth() const {
  return std::getenv("DOUBLE_WIDE_SIMD") ? 64 : 32;
}
uint64_t MetalKernelFunction::getStaticThreadGroupMemoryLength() const {
  return static_cast<EmulatedKernel*>(cps)->threadgroup_words * 4;
}

void MetalKernelFunction::runCommandBlock(std::function<void()> work) {
  mpsx::gpu::metal::on_queue([&] {
    work();
    encoder = nullptr;
  });
}

void MetalKernelFunction::startEncoding() {
  open_command_buffer();
  bound.clear();
  encoder = this;
}

void MetalKernelFunction::setArg(unsigned index, const TensorBase& tensor) {
  require(encoder && index < kMaxArguments, "no encoder, or no such argument");
  require(tensor.is_mps() && tensor.storage_offset() == 0, "the double binds whole MPS buffers");
  require(tensor.storage().data(), "a kernel's buffer is nil");
  bound[index] = {tensor.storage().data()};
}

void MetalKernelFunction::setArg(unsigned index, const void* data, uint64_t size) {
  require(encoder && index < kMaxArguments, "no encoder, or no such argument");
  require(size > 0 && size <= kMaxInlineBytes, "setBytes takes up to 4 KB");
  bound[index] = {nullptr, string(static_cast<const char*>(data), size)};
}

void MetalKernelFunction::dispatch(c10::ArrayRef<uint64_t> grid,
                                   c10::OptionalArrayRef<uint64_t> group) {
  require(encoder && bound.size() == kBufferSlots + 1, "an argument is not bound");
  require(grid.size() == 2 && grid[0] == 256 && group && group->equals({256, 1}),
          "the double runs a column of whole groups");
  require(grid[1] > 0 && grid[1] <= UINT32_MAX, "a grid's size has 32 bits");
  std::array<char*, kBufferSlots> addresses;
  std::array<long, kBufferSlots> extents;
  for (int slot = 0; slot < kBufferSlots; ++slot) {
    const void* handle = bound.at(slot).handle;
    addresses[slot] = gpu_address(handle);
    extents[slot] = size_of(handle);
    // The host polls the fault word while kernels run.
    if (handle != bound.at(mpsx::gpu::kFaultSlot).handle) claim_buffer(handle);
  }
  defer([=, kernel = static_cast<EmulatedKernel*>(cps), params = bound.at(kBufferSlots).bytes,
         groups = grid[1]] {
    const FlushingSubnormals flushing;
    run_groups(*kernel, mpsx::gpu::emulated_launch(addresses.data(), extents.data(), params.data()),
               0, groups);
  });
}

}  // namespace at::native::mps
