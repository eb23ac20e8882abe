// ATen's thread pool, without its headers.
#pragma once

#include <cstdint>

namespace mpsx::host {

// Fewer elements than this do not repay waking a thread. It is also ATen's threshold.
constexpr int64_t kMinParallelElements = 32768;

// How many threads a job of this many elements gets. It follows torch.set_num_threads.
int64_t threads_for(int64_t elements);

void run_in_parallel(int64_t count, int64_t threads, void (*body)(const void*, int64_t, int64_t),
                     const void* context);

// Calls f(begin, end) on equal shares of [0, count).
template <typename F>
void parallel_for(int64_t count, int64_t threads, const F& f) {
  if (threads <= 1 || count <= 1) return f(0, count);
  const auto body = [](const void* context, int64_t begin, int64_t end) {
    (*static_cast<const F*>(context))(begin, end);
  };
  run_in_parallel(count, threads, body, &f);
}

}  // namespace mpsx::host
