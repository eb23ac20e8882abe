// What segment reductions need beyond the reduction loops: `initial`, the mean, and gradients.
#include "csrc/host/simd/states.h"

namespace mpsx::host {
namespace {

template <template <typename> class Reducer, typename Lane>
MPSX_KERNEL void take_initial(States& states, int64_t count, double initial) {
  using V = Vec<Lane>;
  using R = Reducer<V>;
  for (int64_t i = 0; i < count; i += kWidth<V>) {
    const auto state = load_state<typename R::State>(states, i);
    store_state(states, i, R::step(state, splat<V>(initial), SignedOf<V>{}));
  }
}

template <typename Lane>
void divide(void* data, const int64_t* length, int64_t count, int64_t width, double if_empty) {
  Lane* __restrict numbers = static_cast<Lane*>(data);
  const auto divisor = [&](int64_t run) {
    return length[run] ? Lane(length[run]) : Lane(if_empty);
  };
  if (width == 1) {
    for (int64_t run = 0; run < count; ++run) numbers[run] /= divisor(run);
    return;
  }
  for (int64_t run = 0; run < count; ++run) {
    for (int64_t i = 0; i < width; ++i) numbers[run * width + i] /= divisor(run);
  }
}

template <template <typename> class Gradient, typename Lane>
MPSX_KERNEL void prepare(States& states, const void* grads, int64_t count, double initial) {
  using V = Vec<Lane>;
  using G = Gradient<V>;
  for_each_vector<V>(count, [&](int64_t i, auto some) {
    const V grad = load<Lane, V>(static_cast<const char*>(grads) + i * sizeof(Lane), some);
    const auto state = load_state<typename G::Reducer::State>(states, i);
    store_state(states, i, G::prepare(state, grad, splat<V>(initial)));
  });
}

template <template <typename> class Gradient, DType D>
MPSX_KERNEL void spread(const Runs& shared, const States& states, char* data_grad) {
  using T = TypeOf<D>;
  using V = Vec<TypeOf<widened(D)>>;
  using G = Gradient<V>;
  using State = typename G::Reducer::State;
  const Runs runs = shared;  // A copy cannot alias the gradient.
  const auto write_gradient = [&](int64_t at, State prepared, auto some) {
    prefetch(data_grad + at, kPrefetchBytes);
    const V x = G::reads_data() ? load<T, V>(runs.base + at, some) : V{};
    store<T>(data_grad + at, G::apply(prepared, x), some);
  };
  for (int64_t run = 0; run < runs.count; ++run) {
    const int64_t start = runs.start[run], length = runs.length[run];
    if (runs.width == 1 && runs.row_stride == sizeof(T)) {
      const State prepared = splat_state<State>(states, run);
      for_each_vector<V>(length, [&](int64_t i, auto some) {
        write_gradient(start + i * sizeof(T), prepared, some);
      });
      continue;
    }
    for (int64_t row = 0; row < length; ++row) {
      for_each_vector<V>(runs.width, [&](int64_t i, auto some) {
        write_gradient(start + row * runs.row_stride + i * sizeof(T),
                       load_state<State>(states, run * runs.width + i), some);
      });
    }
  }
}

}  // namespace

void MPSX_ISA::add_segment_kernels(Kernels& table) {
#define X(name, reducer, gradient, summary)                                                       \
  for_each_dtype<kReals>([&]<DType D> {                                                           \
    using Lane = TypeOf<widened(D)>;                                                              \
    table.segment[int(SegmentOp::name)][int(D)] = {take_initial<reducer, Lane>, divide<Lane>,     \
                                                   prepare<gradient, Lane>, spread<gradient, D>}; \
  });
  MPSX_SEGMENT_OPS(X)
#undef X
}

}  // namespace mpsx::host
