// Draws a mask. The stream is sequential, so one thread does it.
#include <algorithm>
#include <cmath>

#include "csrc/host/engine.h"

namespace mpsx::host {

void HostEngine::run(const BernoulliPlan& plan) {
  const int64_t threshold = std::ceil(std::ldexp(plan.probability, 53));
  bool drawn[kMaxDraws];
  for (int64_t first = 0; first < plan.count; first += kMaxDraws) {
    const int64_t count = std::min(kMaxDraws, plan.count - first);
    kernels().draw_below(plan.twister, drawn, count, threshold);
    cast(address(plan.out, first), plan.out.dtype, drawn, DType::Bool, count);
  }
}

}  // namespace mpsx::host
