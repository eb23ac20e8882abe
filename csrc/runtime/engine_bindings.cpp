#include "csrc/runtime/engine_bindings.h"

#include <torch/csrc/Exceptions.h>

#include "csrc/host/kernels.h"
#include "csrc/runtime/engine.h"

namespace mpsx {

void bind_engines(pybind11::module_& m) {
  using torch::wrap_pybind_function;
  m.def("start_engine", wrap_pybind_function(start_engine));
  m.def("device_name", [](int) { return std::string("host (") + host::kernels().name + ")"; });
}

}  // namespace mpsx
