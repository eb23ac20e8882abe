// The functions of torch_mpsx._C that concern engines.
#pragma once

#include <pybind11/pybind11.h>

namespace mpsx {

void bind_engines(pybind11::module_& m);

}  // namespace mpsx
