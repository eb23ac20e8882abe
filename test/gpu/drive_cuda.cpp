// Takes the real CUDA driver file through its calls, and prints what comes back.
#include <cstdio>
#include <thread>

#include "csrc/gpu/cuda/driver.h"
#include "csrc/gpu/files.h"
#include "csrc/gpu/library.h"

using namespace mpsx::gpu;

// The arguments are NVRTC's path, a source file and its kernel's name.
int main(int, char** arguments) {
  const auto driver = make_cuda_driver(
      arguments[1], [](int device) { return reinterpret_cast<void*>(100l + device); });
  std::puts("made");
  void* kernels[2];
  for (const int device : {0, 1}) {
    const DeviceFacts facts = driver->facts(device);
    const bool is_own = facts.compiler.find(device ? "sm_86" : "sm_90") != std::string::npos;
    std::printf("%s, %ld threads, own architecture %d, fault %u\n", facts.name.c_str(),
                facts.threads, is_own, *driver->make_fault_word(device).on_host);
    kernels[device] =
        driver->load(device, driver->compile(device, read_file(arguments[2])), arguments[3]);
  }

  Buffers buffers;
  for (long slot = 0; slot < kBufferSlots; ++slot)
    buffers[slot].handle = reinterpret_cast<void*>(slot + 1);
  const long params = 77;
  std::thread([&] { driver->launch(1, kernels[1], 3, buffers, &params, sizeof(params)); }).join();

  // As when torch has left another device current.
  const Library cuda("libcuda.so.1");
  void *other = nullptr, *after = nullptr;
  cuda.find<int(void**, int)>("cuDevicePrimaryCtxRetain")(&other, 1);
  cuda.find<int(void*)>("cuCtxPushCurrent_v2")(other);
  driver->launch(0, kernels[0], 5, buffers, &params, sizeof(params));
  int memory[] = {10, 20, 30}, value = 0;
  driver->read(0, {memory, sizeof(memory)}, 8, &value, 4);
  std::printf("read %d\n", value);
  driver->wait(1);
  try {
    driver->load(0, "not a kernel", "name");
  } catch (const std::runtime_error& error) {
    std::puts(error.what());
  }
  cuda.find<int(void**)>("cuCtxGetCurrent")(&after);
  std::printf("context kept %d\n", after == other);
}
