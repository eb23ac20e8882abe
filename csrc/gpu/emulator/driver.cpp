#include "csrc/gpu/emulator/driver.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include <cstring>
#include <iterator>
#include <mutex>
#include <vector>

#include "csrc/gpu/emulator/group.h"
#include "csrc/gpu/files.h"
#include "csrc/gpu/library.h"
#include "csrc/host/threads.h"

extern "C" char** environ;

namespace mpsx::gpu {
namespace {

// Far below a real GPU's, so that small tensors reach every strategy.
constexpr int64_t kThreads = 2048;
constexpr int64_t kNarrowLimit = 1 << 16;

// The standard is Metal's, but for hexadecimal floats in the prelude.
const std::vector<std::string> kOptions = {
    "-std=gnu++14",
    "-Og",
    "-shared",
    "-fPIC",
    "-ffp-contract=off",
    "-fno-strict-aliasing",
    "-fno-exceptions",
#if defined(MPSX_ASAN)
    "-fsanitize=address,undefined",
    "-fno-sanitize-recover=all",
#endif
};

// Runs it, with no shell, and gives what it printed.
std::string run_compiler(std::vector<std::string> words) {
  std::istringstream given(std::getenv("CXX") ? std::getenv("CXX") : "");
  const std::vector<std::string> command(std::istream_iterator<std::string>(given), {});
  if (command.empty()) words.insert(words.begin(), "c++");
  words.insert(words.begin(), command.begin(), command.end());
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  const TemporaryDirectory directory;
  const std::string log = directory.path / "log";
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child;
  const int error =
      posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error) {
    throw std::runtime_error("it needs a C++ compiler, which CXX may name, but " + words[0] + ": " +
                             std::strerror(error));
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (status != 0) throw std::runtime_error(words[0] + " failed:\n" + read_file(log));
  return read_file(log);
}

class EmulatorDriver final : public Driver {
 public:
  Target target() const override { return Target::Emulator; }

  DeviceFacts facts(int) override {
    utsname system;
    uname(&system);
    std::string compiler = version_ + system.machine;
    for (const std::string& option : kOptions) compiler += " " + option;
    if (const char* command = std::getenv("CXX")) compiler += command;
    return {"emulator", compiler, kThreads, kNarrowLimit};
  }

  FaultWord make_fault_word(int) override { return {{&fault_, sizeof(fault_)}, &fault_}; }

  std::string compile(int, const std::string& source) override {
    const TemporaryDirectory directory;
    write_file(directory.path / "kernel.cpp", source);
    std::vector<std::string> words = kOptions;
    words.insert(words.end(), {"-o", directory.path / "kernel.so", directory.path / "kernel.cpp"});
    run_compiler(words);
    return read_file(directory.path / "kernel.so");
  }

  void* load(int, const std::string& compiled, const std::string& name) override {
    const TemporaryDirectory directory;
    write_file(directory.path / name, compiled);
    const Library library(directory.path / name);
    return new EmulatedKernel{
        name, library.find<std::remove_pointer_t<decltype(EmulatedKernel::entry)>>(name),
        *library.find<unsigned>(name + "_words")};
  }

  void launch(int, void* kernel, int64_t groups, const Buffers& buffers, const void* params,
              size_t) override {
    char* addresses[kBufferSlots];
    long extents[kBufferSlots];
    for (int slot = 0; slot < kBufferSlots; ++slot) {
      addresses[slot] = static_cast<char*>(buffers[slot].handle);
      extents[slot] = buffers[slot].bytes;
    }
    const EmulatedLaunch launch = emulated_launch(addresses, extents, params);
    const std::lock_guard lock(mutex_);
    host::parallel_for(groups, host::threads_for(groups * kGroupThreads),
                       [&](int64_t first, int64_t end) {
                         run_groups(*static_cast<EmulatedKernel*>(kernel), launch, first, end);
                       });
  }

  void wait(int) override {}

  void read(int, Buffer from, int64_t offset, void* to, size_t bytes) override {
    std::memcpy(to, static_cast<char*>(from.handle) + offset, bytes);
  }

 private:
  const std::string version_ = run_compiler({"--version"});
  std::mutex mutex_;
  uint32_t fault_ = 0;
};

}  // namespace

std::unique_ptr<Driver> make_emulator_driver() { return std::make_unique<EmulatorDriver>(); }

}  // namespace mpsx::gpu
