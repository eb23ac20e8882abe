#include "csrc/gpu/cuda/nvrtc.h"

#include <algorithm>
#include <memory>

namespace mpsx::gpu {

template <typename... Arguments>
void Nvrtc::call(const char* name, Arguments... arguments) const {
  if (const int error = library_.find<int(Arguments...)>(name)(arguments...)) {
    const char* text = library_.find<const char*(int)>("nvrtcGetErrorString")(error);
    throw std::runtime_error(std::string(name) + " failed: " + text);
  }
}

std::vector<std::string> Nvrtc::options(int architecture) const {
  int count = 0;
  call("nvrtcGetNumSupportedArchs", &count);
  std::vector<int> known(count);
  call("nvrtcGetSupportedArchs", known.data());
  // They are in rising order.
  const auto after = std::upper_bound(known.begin(), known.end(), architecture);
  const int nearest = after == known.begin() ? architecture : after[-1];
  std::vector<std::string> words = {
      (nearest == architecture ? "-arch=sm_" : "-arch=compute_") + std::to_string(nearest),
      "-std=c++17", "-default-device", "-fmad=false", "--ptxas-options=-v"};
  // Its own cache would start the driver, and keep a second copy of what we keep.
  if (version().first >= 13) words.push_back("--no-cache");
  return words;
}

std::pair<int, int> Nvrtc::version() const {
  int major = 0, minor = 0;
  call("nvrtcVersion", &major, &minor);
  return {major, minor};
}

std::string Nvrtc::describe(int architecture) const {
  const auto [major, minor] = version();
  std::string text = "NVRTC " + std::to_string(major) + "." + std::to_string(minor);
  for (const std::string& option : options(architecture)) text += " " + option;
  return text;
}

Nvrtc::Output Nvrtc::compile(const std::string& source, int architecture) const {
  const std::vector<std::string> words = options(architecture);
  std::vector<const char*> arguments;
  for (const std::string& word : words) arguments.push_back(word.c_str());
  void* program = nullptr;
  const char* const* no_headers = nullptr;
  call("nvrtcCreateProgram", &program, source.c_str(), "mpsx.cu", 0, no_headers, no_headers);
  const auto destroy = library_.find<int(void**)>("nvrtcDestroyProgram");
  const std::unique_ptr<void*, decltype(destroy)> owner(&program, destroy);

  const auto get = [&](const std::string& part) {
    size_t size = 0;
    call(("nvrtcGet" + part + "Size").c_str(), program, &size);
    std::string bytes(size, '\0');
    if (size) call(("nvrtcGet" + part).c_str(), program, bytes.data());
    return bytes;
  };
  try {
    call("nvrtcCompileProgram", program, int(arguments.size()), arguments.data());
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(error.what() + ("\n" + get("ProgramLog")));
  }
  return {get("CUBIN"), get("PTX"), get("ProgramLog")};
}

}  // namespace mpsx::gpu
