// torch_mpsx._C: the little that Python cannot reach through torch's own device-generic functions.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/Generator.h>

#include "csrc/delegate/base.h"
#include "csrc/runtime/engine_bindings.h"
#include "csrc/runtime/generator.h"
#include "csrc/runtime/host_cache.h"
#include "csrc/runtime/routes.h"

namespace py = pybind11;

PYBIND11_MODULE(_C, m) {
  using namespace mpsx;
  using torch::wrap_pybind_function;

  bind_engines(m);
  m.def("device_count", [] { return int(base().guard.deviceCount()); });
  m.def("base_type", [] { return c10::DeviceTypeName(base().type, true); });
  m.def("set_host_memory_fraction", set_host_memory_fraction);
  m.def("default_generator", wrap_pybind_function([](int index) {
          return py::reinterpret_steal<py::object>(THPGenerator_Wrap(default_generator(index)));
        }));

  py::class_<RouteLog>(m, "RouteLog")
      .def(py::init<>())
      .def("start", &RouteLog::start)
      .def("stop", &RouteLog::stop)
      .def("counts", [](const RouteLog& log, int route) { return log.counts(Route(route)); });
}
