#include "csrc/runtime/engine_bindings.h"

#include <pybind11/stl.h>
#include <torch/csrc/Exceptions.h>

#include "csrc/gpu/cuda/nvrtc.h"
#include "csrc/gpu/metal/engine.h"
#include "csrc/gpu/source.h"
#include "csrc/runtime/engine.h"

namespace mpsx {
namespace {

gpu::Target target_named(const std::string& name) {
  const std::map<std::string, gpu::Target> targets = {{"metal", gpu::Target::Metal},
                                                      {"cuda", gpu::Target::Cuda},
                                                      {"emulator", gpu::Target::Emulator}};
  return targets.at(name);
}

std::map<std::string, gpu::KernelId> kernels_by_name(const std::string& target) {
  std::map<std::string, gpu::KernelId> kernels;
  for (const gpu::KernelId id : gpu::all_kernels(target_named(target)))
    kernels.emplace(id.name(), id);
  return kernels;
}

// These let the tests compile every kernel for a GPU that is not there.
void bind_kernel_sources(pybind11::module_& m) {
  m.def("kernel_names", [](const std::string& target) {
    std::vector<std::string> names;
    for (const auto& [name, id] : kernels_by_name(target)) names.push_back(name);
    return names;
  });
  m.def("kernel_source", [](const std::string& target, const std::vector<std::string>& names) {
    const auto all = kernels_by_name(target);
    std::vector<gpu::KernelId> ids;
    for (const std::string& name : names) ids.push_back(all.at(name));
    return gpu::source_for(target_named(target), ids);
  });
  m.def(
      "compile_with_nvrtc",
      [](const std::string& path, const std::string& source, int architecture) {
        const gpu::Nvrtc::Output output = gpu::Nvrtc(path).compile(source, architecture);
        return std::pair(output.ptx, output.log);
      },
      pybind11::call_guard<pybind11::gil_scoped_release>());
}

}  // namespace

void bind_engines(pybind11::module_& m) {
  using torch::wrap_pybind_function;
  m.def("start_engine", wrap_pybind_function(start_engine));
  m.def("launch_counts", [] { return engine().launch_counts(); });
  bind_kernel_sources(m);
  m.def("check_metal_kernel", wrap_pybind_function([](const std::string& name) {
          static const auto& all = *new auto(kernels_by_name("metal"));
          return gpu::metal::check_kernel(all.at(name));
        }));
  m.def("device_name", wrap_pybind_function([](int index) { return engine().device_name(index); }));
}

}  // namespace mpsx
