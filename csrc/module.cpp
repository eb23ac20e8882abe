// torch_mpsx._C: the little that Python cannot reach through torch's own device-generic functions.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/Generator.h>
#include <torch/csrc/autograd/python_variable.h>

#include "csrc/delegate/base.h"
#include "csrc/delegate/crossing.h"
#include "csrc/runtime/allocator.h"
#include "csrc/runtime/engine_bindings.h"
#include "csrc/runtime/generator.h"
#include "csrc/runtime/guard.h"
#include "csrc/runtime/host_cache.h"
#include "csrc/runtime/redirect.h"
#include "csrc/runtime/routes.h"

namespace py = pybind11;

namespace {

// Replaces the tensors of one device type in a list, and leaves its other items.
template <typename Carry>
py::list carry_all(const py::sequence& items, c10::DeviceType from, Carry carry) {
  py::list results;
  for (const py::object item : items) {
    const bool moves =
        THPVariable_Check(item.ptr()) && THPVariable_Unpack(item.ptr()).device().type() == from;
    results.append(moves ? py::cast(carry(THPVariable_Unpack(item.ptr()))) : item);
  }
  return results;
}

py::list to_base(const py::sequence& items) {
  mpsx::Crossing crossing;
  return carry_all(items, mpsx::kMpsx, [&](const at::Tensor& x) { return crossing.to_base(x); });
}

py::list to_mpsx(const py::sequence& items) {
  mpsx::Crossing crossing;
  return carry_all(items, mpsx::base().type,
                   [&](const at::Tensor& x) { return crossing.to_mpsx(x); });
}

py::object call_in_base_scope(const py::function& function, const py::args& arguments,
                              const py::kwargs& options) {
  const mpsx::BaseScope scope;
  return function(*arguments, **options);
}

}  // namespace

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

  m.def("checked_index", wrap_pybind_function([](c10::Device device) {
          return int(mpsx_device(base_device(device)).index());
        }));
  m.def("redirect", wrap_pybind_function([](c10::Device device) { redirect(device.type()); }));

  m.def("to_base", wrap_pybind_function(to_base));
  m.def("to_mpsx", wrap_pybind_function(to_mpsx));
  m.def("follow_base_storage", [](const at::Tensor& tensor) { refresh(tensor.storage()); });
  m.def("call_in_base_scope", call_in_base_scope);
  m.def("in_base_scope", BaseScope::is_active);

  py::class_<RouteLog>(m, "RouteLog")
      .def(py::init<>())
      .def("start", &RouteLog::start)
      .def("stop", &RouteLog::stop)
      .def("counts", [](const RouteLog& log, int route) { return log.counts(Route(route)); });
}
