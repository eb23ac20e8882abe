#include "csrc/host/threads.h"

#include <ATen/Parallel.h>

#include <algorithm>

namespace mpsx::host {

int64_t threads_for(int64_t elements) {
  if (elements <= kMinParallelElements || at::in_parallel_region()) return 1;
  return std::min<int64_t>(at::get_num_threads(), at::divup(elements, kMinParallelElements));
}

void run_in_parallel(int64_t count, int64_t threads, void (*body)(const void*, int64_t, int64_t),
                     const void* context) {
  const int64_t shares = std::min(count, threads);
  at::parallel_for(0, shares, 1, [&](int64_t first, int64_t last) {
    body(context, count * first / shares, count * last / shares);
  });
}

}  // namespace mpsx::host
