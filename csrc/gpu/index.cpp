// Launches a gather or a scatter, once its indices are known to be good.
#include "csrc/gpu/engine.h"
#include "csrc/gpu/shapes.h"

namespace mpsx::gpu {

Fault GpuEngine::run(const IndexPlan& plan) {
  constexpr int kDense = IndexPlan::kDense, kIndex = IndexPlan::kIndex, kTable = IndexPlan::kTable;
  Device& on = device(plan.operands[kTable].device);
  const DType dtype = plan.operands[kTable].dtype;
  IndexParams params = {.choices = plan.choices,
                        .stride = plan.stride,
                        .is_long = plan.operands[kIndex].dtype == DType::Long,
                        .counts_from_end = plan.counts_from_end};
  Buffers buffers;
  for (int k = 0; k < 3; ++k) {
    const Bound bound = on.bind(plan.operands[k]);
    buffers[k] = bound.buffer;
    params.offsets[k] = bound.offset;
  }
  const auto launch = [&](KernelId id, const Dims<3>& dims, int64_t width) {
    fill(params.shape, dims, width);
    params.count = dims.numel() / width;
    on.launch(id, params.count, buffers, params);
  };

  Dims<3> indices;
  for (int d = 0; d < plan.dims.rank(); ++d) {
    if (plan.dims[d].stride[kIndex] != 0) indices.push(plan.dims[d]);
  }
  launch({Strategy::CheckIndices}, indices, 1);
  on.wait();
  if (const Fault fault = on.take_fault(); fault != Fault::None) return fault;

  if (plan.op != IndexOp::Gather) {
    launch({Strategy::Scatter, uint8_t(plan.op), dtype}, plan.dims, 1);
    return Fault::None;
  }
  const int64_t width = vector_width(dtype);
  const Dim<3> row = plan.dims[0];
  bool has_vectors = row.stride[kIndex] == 0 && row.size % width == 0 && plan.stride % width == 0;
  for (const int k : {kDense, kTable}) {
    has_vectors &= row.stride[k] == 1 && params.offsets[k] % width == 0 &&
                   steps_by_vectors(plan.dims, k, width, 1);
  }
  launch({has_vectors ? Strategy::GatherVectors : Strategy::GatherElements, uint8_t(plan.op),
          bits_of(dtype)},
         plan.dims, has_vectors ? width : 1);
  return Fault::None;
}

}  // namespace mpsx::gpu
