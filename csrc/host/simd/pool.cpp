// Max pooling. Each lane takes one window of a row of the result.
#include "csrc/host/simd/memory.h"

namespace mpsx::host {
namespace {

using V = Vec<float>;
using Ints = Vec<int>;

// The elements at `first`, `first + stride`, and so on. Lanes that are not wanted hold anything.
template <int Stride>
V load_spaced(const float* input, int64_t size, int64_t first, int stride, Ints wanted) {
  if (Stride != 0 && first >= 0 && first + Stride * kWidth<V> <= size) [[likely]] {
    const V low = read<V>(input + first);
    return Stride == 1 ? low : shuffle<every_other<0>>(low, read<V>(input + first + kWidth<V>));
  }
  return from_lanes<V>([&](int i) { return wanted[i] ? input[first + i * stride] : 0; });
}

void store_widened(int64_t* to, Ints values, int64_t count) {
  using Half = Vec<int, kWidth<V> / 2>;
  for (int64_t i = 0; i < count; i += kLanes<Half>) {
    const auto wide = extend<Vec<long>>(read<Half>(reinterpret_cast<int*>(&values) + i));
    char* at = reinterpret_cast<char*>(to + i);
    count - i >= kLanes<Half> ? store<long>(at, wide) : store<long>(at, wide, count - i);
  }
}

// Stride is that of the columns, or 0 for any.
template <int Stride>
MPSX_KERNEL void max_pool(const Pooling& shared) {
  const Pooling all = shared;  // A copy cannot alias the output.
  const PoolPlan::Axis rows = all.rows, columns = all.columns;
  const V lowest = Greatest::worst<V>();
  float* values = all.values;
  int64_t* indices = all.indices;
  for (int64_t plane = all.begin; plane < all.end; ++plane) {
    for (int row = 0; row < rows.results; ++row) {
      const int top = row * rows.stride - rows.padding, first_row = top < 0 ? 0 : top;
      const int end_row = top + rows.window < rows.size ? top + rows.window : rows.size;
      for (int column = 0; column < columns.results; column += kWidth<V>) {
        const int left = column * columns.stride - columns.padding;
        const Ints lefts = lane_numbers<Ints>() * columns.stride + left;
        V best = lowest;
        Ints where = choose(lefts < 0, Ints{}, lefts) + first_row * columns.size;
        for (int y = first_row; y < end_row; ++y) {
          const int64_t start = (plane * rows.size + y) * columns.size + left;
          for (int step = 0; step < columns.window; ++step) {
            const Ints x = lefts + step;
            const Ints is_inside = as_type<Vec<unsigned>>(x) < unsigned(columns.size);
            const V loaded =
                load_spaced<Stride>(all.input, all.size, start + step, columns.stride, is_inside);
            const V value = choose(is_inside, loaded, lowest);
            // As on the CPU: the first of equals, but the last NaN.
            const Ints at = x + y * columns.size;
            where = choose(value > best, at, choose(is_nan(value), at, where));
            best = Greatest::pick(best, value);
          }
        }
        const int64_t rest = columns.results - column, count = rest < kWidth<V> ? rest : kWidth<V>;
        char* at = reinterpret_cast<char*>(values);
        count == kWidth<V> ? store<float>(at, best) : store<float>(at, best, count);
        store_widened(indices, where, count);
        values += count;
        indices += count;
      }
    }
  }
}

}  // namespace

void MPSX_ISA::add_pool_kernels(Kernels& table) {
  table.max_pool[0] = max_pool<0>;
  table.max_pool[1] = max_pool<1>;
  table.max_pool[2] = max_pool<2>;
}

}  // namespace mpsx::host
