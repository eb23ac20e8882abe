// Makes mpsx tensors.
#pragma once

#include <ATen/core/Tensor.h>

namespace mpsx {

// With no strides, it has the options' memory format.
at::Tensor empty(at::IntArrayRef sizes, at::IntArrayRef strides, at::TensorOptions options);

}  // namespace mpsx
