// max_pool2d of contiguous float32 images. The CPU vectorises only the channels-last form.
#include <ATen/native/Pool.h>
#include <ATen/ops/max_pool2d_with_indices_ops.h>

#include "csrc/ops/native.h"
#include "csrc/runtime/tensors.h"

namespace mpsx {
namespace {

using at::IntArrayRef;
using at::Tensor;

// The kernel's positions are 32-bit, and its lanes look a little past the plane.
constexpr int64_t kMaxSide = 1 << 15;

// A shorter row of results leaves too many lanes idle, the more so at a stride above 2, which is
// loaded lane by lane. These were set with the `pooling` family of `bench`.
constexpr int kMinResults = 3, kMinSpacedResults = 8;

// One number stands for both axes.
int64_t along(int axis, IntArrayRef numbers) {
  return numbers.size() == 1 ? numbers[0] : numbers.size() == 2 ? numbers[axis] : -1;
}

std::tuple<Tensor, Tensor> max_pool(const Tensor& input, IntArrayRef windows, IntArrayRef strides,
                                    IntArrayRef paddings, IntArrayRef dilations, bool ceil_mode) {
  if (input.scalar_type() != at::kFloat || (input.dim() != 3 && input.dim() != 4) ||
      input.numel() == 0 || !input.is_contiguous() ||
      input.suggest_memory_format() != at::MemoryFormat::Contiguous) {
    return {};
  }
  PoolPlan::Axis axes[2];
  at::DimVector shape(input.sizes());
  for (int d = 0; d < 2; ++d) {
    const int64_t size = input.size(d - 2), window = along(d, windows),
                  stride = strides.empty() ? window : along(d, strides),
                  padding = along(d, paddings);
    if (std::min(window, stride) < 1 || std::max({size, window, stride}) > kMaxSide ||
        padding < 0 || padding > window / 2 || along(d, dilations) != 1) {
      return {};
    }
    const int64_t results = shape.end()[d - 2] =
        at::native::pooling_output_shape<int64_t>(size, window, padding, stride, 1, ceil_mode);
    if (results < 1) return {};
    axes[d] = {int(size), int(window), int(stride), int(padding), int(results)};
  }
  if (axes[1].results < (axes[1].stride <= 2 ? kMinResults : kMinSpacedResults)) return {};
  const Tensor values = empty(shape, {}, input.options());
  const Tensor indices = empty(shape, {}, input.options().dtype(at::kLong));
  engine().run(PoolPlan{operand(input), operand(values), operand(indices),
                        input.numel() / axes[0].size / axes[1].size, axes[0], axes[1]});
  return {values, indices};
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  add_faster<Speedup::Pooling, at::_ops::max_pool2d_with_indices, max_pool>(m);
}

}  // namespace mpsx
