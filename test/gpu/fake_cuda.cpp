// A test double of libcuda.so.1, with two GPUs. It is as strict as the real one about
// initialisation, contexts and streams, and prints each launch instead of running it.
#include <elf.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

namespace {

enum {
  kSuccess = 0,
  kInvalidValue = 1,
  kNotInitialised = 3,
  kInvalidImage = 200,
  kInvalidContext = 201,
  kInvalidHandle = 400,
  kNotFound = 500
};

struct Context {
  int device;
} contexts[2] = {{0}, {1}};

struct Loaded {
  Context* context;
  std::string text;  // A module's image, or a function's name.
};

bool is_initialised = false;
thread_local std::vector<Context*> stack;
void* pending_copy = nullptr;
std::string pending_bytes;

// The test gives device N the stream 100 + N.
bool is_current(void* stream) {
  return reinterpret_cast<long>(stream) == 100 + stack.back()->device;
}

}  // namespace

#define NEEDS_INIT \
  if (!is_initialised) return kNotInitialised
#define NEEDS_CONTEXT \
  if (stack.empty()) return kInvalidContext

extern "C" {

int cuInit(unsigned flags) {
  std::puts("init");
  is_initialised = true;
  return flags ? kInvalidValue : kSuccess;
}

int cuGetErrorString(int error, const char** text) {
  *text = error == kInvalidImage ? "device kernel image is invalid" : "misuse";
  return kSuccess;
}

int cuDeviceGet(int* device, int ordinal) {
  NEEDS_INIT;
  *device = ordinal;
  return ordinal < 2 ? kSuccess : kInvalidValue;
}

int cuDeviceGetName(char* name, int size, int device) {
  NEEDS_INIT;
  std::snprintf(name, size, "Double %d", device);
  return kSuccess;
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  NEEDS_INIT;
  switch (attribute) {
    case 16:
      *value = 132;
      break;
    case 39:
      *value = 2048;
      break;
    case 75:
      *value = device ? 8 : 9;
      break;
    case 76:
      *value = device ? 6 : 0;
      break;
    default:
      return kInvalidValue;
  }
  return kSuccess;
}

int cuDevicePrimaryCtxRetain(Context** context, int device) {
  NEEDS_INIT;
  *context = &contexts[device];
  return kSuccess;
}

int cuCtxGetCurrent(Context** context) {
  NEEDS_INIT;
  *context = stack.empty() ? nullptr : stack.back();
  return kSuccess;
}

int cuCtxPushCurrent_v2(Context* context) {
  NEEDS_INIT;
  stack.push_back(context);
  return context ? kSuccess : kInvalidContext;
}

int cuCtxPopCurrent_v2(Context** context) {
  NEEDS_CONTEXT;
  *context = stack.back();
  stack.pop_back();
  return kSuccess;
}

int cuMemHostAlloc(void** memory, size_t bytes, unsigned flags) {
  NEEDS_CONTEXT;
  *memory = std::memset(std::malloc(bytes), 0xff, bytes);
  return flags & 0x02 ? kSuccess : kInvalidValue;
}

int cuMemHostGetDevicePointer_v2(unsigned long long* address, void* memory, unsigned flags) {
  NEEDS_CONTEXT;
  *address = reinterpret_cast<unsigned long long>(memory);
  return flags ? kInvalidValue : kSuccess;
}

int cuModuleLoadData(Loaded** module, const char* image) {
  NEEDS_CONTEXT;
  if (std::memcmp(image, ELFMAG, SELFMAG) != 0) return kInvalidImage;
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(image);
  *module = new Loaded{stack.back(), std::string(image, header.e_shoff)};
  return kSuccess;
}

int cuModuleGetFunction(Loaded** function, Loaded* module, const char* name) {
  NEEDS_CONTEXT;
  *function = new Loaded{module->context, name};
  return module->text.find(std::string(".text.") + name + '\0') == std::string::npos ? kNotFound
                                                                                     : kSuccess;
}

int cuLaunchKernel(Loaded* function, unsigned x, unsigned y, unsigned z, unsigned threads_x,
                   unsigned threads_y, unsigned threads_z, unsigned shared, void* stream,
                   void** arguments, void** extra) {
  NEEDS_CONTEXT;
  if (function->context != stack.back() || !is_current(stream)) return kInvalidHandle;
  if (x == 0 || y * z * threads_y * threads_z != 1 || shared || extra) return kInvalidValue;
  std::printf("launch %s on %d, %u x %u:", function->text.c_str(), stack.back()->device, x,
              threads_x);
  for (int i = 0; i < 7; ++i) std::printf(" %ld", *static_cast<long*>(arguments[i]));
  std::puts("");
  return kSuccess;
}

int cuMemcpyDtoHAsync_v2(void* to, unsigned long long from, size_t bytes, void* stream) {
  NEEDS_CONTEXT;
  pending_copy = to;
  pending_bytes.assign(reinterpret_cast<const char*>(from), bytes);
  return is_current(stream) ? kSuccess : kInvalidHandle;
}

int cuStreamSynchronize(void* stream) {
  NEEDS_CONTEXT;
  if (pending_copy) pending_bytes.copy(static_cast<char*>(pending_copy), pending_bytes.size());
  pending_copy = nullptr;
  std::printf("wait on %d\n", stack.back()->device);
  return is_current(stream) ? kSuccess : kInvalidHandle;
}
}
