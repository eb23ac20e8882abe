// Compiled once, ahead of every file that talks to torch: parsing these takes several seconds.
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>
