// The elementwise loop.
#include "csrc/host/simd/quotient.h"
#include "csrc/plan/magic.h"

namespace mpsx::host {
namespace {

// Below this, finding a divisor's magic numbers costs more than it saves.
constexpr int64_t kMinMagicElements = 64;

template <DType D, typename V>
V load_fixed(const ElementwiseTile::Input& input, const char* row) {
  if (input.kind == ElementwiseTile::kDense) return V{};
  if (widened(D) != D && input.kind == ElementwiseTile::kOneWide) {
    return load_one<TypeOf<widened(D)>, V>(row);
  }
  return load_one<TypeOf<D>, V>(row);
}

// Calls f(a, b, c, count) for each vector of the tile, and stores what it returns.
template <DType D, typename V, int Inputs, typename F>
void map_tile(const ElementwiseTile& shared, F f) {
  using T = TypeOf<D>;
  constexpr int64_t kStep = kWidth<V> * sizeof(T);
  const ElementwiseTile tile = shared;  // A copy cannot alias the output.
  const int64_t whole = tile.columns / kWidth<V> * kStep, rest = tile.columns % kWidth<V>;
  const auto map_row = [&](int64_t plane, int64_t row) {
    char* out = tile.out + plane * tile.out_plane_stride + row * tile.out_row_stride;
    const auto reader = [&](int k) {
      const ElementwiseTile::Input& input = tile.inputs[k];
      const char* from =
          k < Inputs ? input.data + plane * input.plane_stride + row * input.row_stride : nullptr;
      const bool is_dense = k < Inputs && input.kind == ElementwiseTile::kDense;
      const V fixed = k < Inputs ? load_fixed<D, V>(input, from) : V{};
      return
          [=](int64_t at, auto count) { return is_dense ? load<T, V>(from + at, count) : fixed; };
    };
    const auto a = reader(0), b = reader(1), c = reader(2);
    const auto compute = [&](int64_t at, auto count) {
      return f(a(at, count), b(at, count), c(at, count), count);
    };
    const bool bypass = tile.bypass_cache && reinterpret_cast<uintptr_t>(out) % kVectorBytes == 0;
#pragma GCC unroll 2
    for (int64_t at = 0; at < whole; at += kStep) {
      const V result = compute(at, Whole{});
      bypass ? store<T>(out + at, result, WholePastCache{}) : store<T>(out + at, result);
    }
    if (rest) store<T>(out + whole, compute(whole, rest), rest);
  };
  for (int64_t plane = 0; plane < tile.planes; ++plane) {
    for (int64_t row = 0; row < tile.rows; ++row) map_row(plane, row);
  }
  if (tile.bypass_cache) finish_writes_past_cache();
}

template <typename Op, int Inputs, DType D>
MPSX_KERNEL bool arithmetic(const ElementwiseTile& tile) {
  using V = Pack<typename Wrapping<TypeOf<widened(D)>>::type>;
  map_tile<D, V, Inputs>(tile, [](V a, V b, V c, auto) { return Op::apply(a, b, c); });
  return false;
}

template <typename Op, int Inputs, DType D>
MPSX_KERNEL bool selection(const ElementwiseTile& tile) {
  using V = Vec<Raw<TypeOf<widened(D)>>>;
  map_tile<D, V, Inputs>(tile, [](V a, V b, V c, auto) { return Op::apply(a, b, c); });
  return false;
}

template <typename T>
bool has_zero_divisor(const ElementwiseTile& tile) {
  const ElementwiseTile::Input& right = tile.inputs[1];
  const int64_t columns = right.kind == ElementwiseTile::kDense ? tile.columns : 1;
  T zeros = 0;
  for (int64_t row = 0; row < (right.row_stride ? tile.rows : 1); ++row) {
    const T* divisors = reinterpret_cast<const T*>(right.data + row * right.row_stride);
    for (int64_t i = 0; i < columns; ++i) zeros |= T(divisors[i] == 0);
  }
  return zeros;
}

template <typename Op, int Inputs, DType D>
MPSX_KERNEL bool integer_division(const ElementwiseTile& tile) {
  using T = TypeOf<D>;
  using V = Vec<std::conditional_t<sizeof(T) == 8, long, int>>;
  if (!tile.out) return has_zero_divisor<T>(tile);

  const ElementwiseTile::Input& right = tile.inputs[1];
  const bool is_constant =
      right.kind != ElementwiseTile::kDense && (tile.rows == 1 || right.row_stride == 0);
  const Element<V> divisor = read<T>(right.data);
  if (divisor == 0) return true;
  if (is_constant && tile.rows * tile.columns >= kMinMagicElements) {
    const Magic found = magic_for(magnitude(divisor), 8 * sizeof(divisor));
    const MagicDivisor magic = {found.multiplier, found.shift};
    map_tile<D, V, 1>(tile, [=, b = splat<V>(divisor)](V a, V, V, auto) {
      return Op::apply(a, b, magic_quotient(a, b, magic));
    });
    return false;
  }

  V zeros = {};
  map_tile<D, V, Inputs>(tile, [&]<typename Count>(V a, V b, V, Count count) {
    if constexpr (!std::is_class_v<Count>) {
      b = choose(lane_numbers<V>() < Element<V>(count), b, splat<V>(1));
    }
    const V safe = choose(b == 0, splat<V>(1), b);
    zeros |= safe ^ b;
    return Op::apply(a, safe, vector_quotient<T>(a, safe));
  });
  return any(zeros != 0);
}

}  // namespace

void MPSX_ISA::add_elementwise_kernels(Kernels& table) {
#define MPSX_ADD(kernel, name, inputs, dtypes)                                     \
  for_each_dtype<dtypes>([&]<DType D> {                                            \
    table.elementwise[int(ElementwiseOp::name)][int(D)] = kernel<name, inputs, D>; \
  });
#define X(name, inputs, dtypes) MPSX_ADD(arithmetic, name, inputs, dtypes)
  MPSX_ARITHMETIC_OPS(X)
#undef X
#define X(name, inputs, dtypes) MPSX_ADD(integer_division, name, inputs, dtypes)
  MPSX_INTEGER_DIVISION_OPS(X)
#undef X
#define X(name, inputs, dtypes) MPSX_ADD(selection, name, inputs, dtypes)
  MPSX_SELECTION_OPS(X)
#undef X
}

}  // namespace mpsx::host
