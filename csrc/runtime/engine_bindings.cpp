#include "csrc/runtime/engine_bindings.h"

#include <torch/csrc/Exceptions.h>

#include "csrc/runtime/engine.h"

namespace mpsx {

void bind_engines(pybind11::module_& m) {
  using torch::wrap_pybind_function;
  m.def("start_engine", wrap_pybind_function(start_engine));
  m.def("device_name", wrap_pybind_function([](int index) { return engine().device_name(index); }));
}

}  // namespace mpsx
