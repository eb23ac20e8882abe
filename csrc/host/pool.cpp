// Shares the planes of a pooling among threads.
#include "csrc/host/engine.h"
#include "csrc/host/threads.h"

namespace mpsx::host {

void HostEngine::run(const PoolPlan& plan) {
  const int64_t size = plan.planes * plan.rows.size * plan.columns.size;
  const int64_t results = int64_t(plan.rows.results) * plan.columns.results;
  const auto kernel = kernels().max_pool[plan.columns.stride <= 2 ? plan.columns.stride : 0];
  parallel_for(plan.planes, threads_for(size), [&](int64_t begin, int64_t end) {
    kernel({reinterpret_cast<const float*>(address(plan.input)), size, begin, end, plan.rows,
            plan.columns, reinterpret_cast<float*>(address(plan.values, begin * results)),
            reinterpret_cast<int64_t*>(address(plan.indices, begin * results))});
  });
}

}  // namespace mpsx::host
