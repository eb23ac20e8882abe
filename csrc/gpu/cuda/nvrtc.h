// NVIDIA's run-time compiler. It is loaded by path, so building needs no CUDA toolkit.
#pragma once

#include <string>
#include <vector>

#include "csrc/gpu/library.h"

namespace mpsx::gpu {

class Nvrtc {
 public:
  struct Output {
    std::string cubin;  // Empty for a GPU that is newer than the compiler; its driver takes PTX.
    std::string ptx;
    std::string log;  // With each kernel's registers and stack.
  };

  explicit Nvrtc(const std::string& path) : library_(path) {}

  // The architecture is 90 for compute capability 9.0.
  Output compile(const std::string& source, int architecture) const;
  // All that decides the output, but for the source.
  std::string describe(int architecture) const;

 private:
  template <typename... Arguments>
  void call(const char* name, Arguments... arguments) const;
  std::pair<int, int> version() const;
  std::vector<std::string> options(int architecture) const;

  const Library library_;
};

}  // namespace mpsx::gpu
