// The elementwise loop.
#include "csrc/host/simd/quotient.h"
#include "csrc/plan/magic.h"

namespace mpsx::host {
namespace {

// Below this, finding a divisor's magic numbers costs more than it saves.
constexpr int64_t kMinMagicElements = 64;

template <DType D, typename V>
V load_fixed(const BinaryTile::Input& input, const char* row) {
  if (input.kind == BinaryTile::kDense) return V{};
  if (widened(D) != D && input.kind == BinaryTile::kOneWide) {
    return load_one<TypeOf<widened(D)>, V>(row);
  }
  return load_one<TypeOf<D>, V>(row);
}

// Calls f(a, b, count) for each vector of the tile, and stores what it returns.
template <DType D, typename V, typename F>
void map_tile(const BinaryTile& shared, F f) {
  using T = TypeOf<D>;
  constexpr int64_t kStep = kWidth<V> * sizeof(T);
  const BinaryTile tile = shared;  // A copy cannot alias the output.
  const bool left_dense = tile.left.kind == BinaryTile::kDense;
  const bool right_dense = tile.right.kind == BinaryTile::kDense;
  const int64_t whole = tile.columns / kWidth<V> * kStep, rest = tile.columns % kWidth<V>;
  for (int64_t row = 0; row < tile.rows; ++row) {
    char* out = tile.out + row * tile.out_row_stride;
    const char* left = tile.left.data + row * tile.left.row_stride;
    const char* right = tile.right.data + row * tile.right.row_stride;
    const V fixed_left = load_fixed<D, V>(tile.left, left);
    const V fixed_right = load_fixed<D, V>(tile.right, right);
    const auto compute = [&](int64_t at, auto count) {
      return f(left_dense ? load<T, V>(left + at, count) : fixed_left,
               right_dense ? load<T, V>(right + at, count) : fixed_right, count);
    };
    const bool bypass = tile.bypass_cache && reinterpret_cast<uintptr_t>(out) % kVectorBytes == 0;
    for (int64_t at = 0; at < whole; at += kStep) {
      const V result = compute(at, Whole{});
      bypass ? store<T>(out + at, result, WholePastCache{}) : store<T>(out + at, result);
    }
    if (rest) store<T>(out + whole, compute(whole, rest), rest);
  }
  if (tile.bypass_cache) finish_writes_past_cache();
}

template <typename T>
struct Wrapping {
  using type = T;
};
template <typename T>
  requires std::is_integral_v<T>
struct Wrapping<T> {
  using type = std::make_unsigned_t<Raw<T>>;
};

template <typename Op, DType D>
MPSX_KERNEL bool arithmetic(const BinaryTile& tile) {
  using V = Pack<typename Wrapping<TypeOf<widened(D)>>::type>;
  const V alpha = load_one<TypeOf<widened(D)>, V>(static_cast<const char*>(tile.alpha));
  map_tile<D, V>(tile, [=](V a, V b, auto) { return Op::apply(a, b, alpha); });
  return false;
}

template <typename T>
bool has_zero_divisor(const BinaryTile& tile) {
  const int64_t columns = tile.right.kind == BinaryTile::kDense ? tile.columns : 1;
  T zeros = 0;
  for (int64_t row = 0; row < (tile.right.row_stride ? tile.rows : 1); ++row) {
    const T* divisors = reinterpret_cast<const T*>(tile.right.data + row * tile.right.row_stride);
    for (int64_t i = 0; i < columns; ++i) zeros |= T(divisors[i] == 0);
  }
  return zeros;
}

template <typename Op, DType D>
MPSX_KERNEL bool integer_division(const BinaryTile& tile) {
  using T = TypeOf<D>;
  using V = Vec<std::conditional_t<sizeof(T) == 8, long, int>>;
  if (!tile.out) return has_zero_divisor<T>(tile);

  const bool is_constant =
      tile.right.kind != BinaryTile::kDense && (tile.rows == 1 || tile.right.row_stride == 0);
  const Element<V> divisor = read<T>(tile.right.data);
  if (divisor == 0) return true;
  if (is_constant && tile.rows * tile.columns >= kMinMagicElements) {
    const Magic found = magic_for(magnitude(divisor), 8 * sizeof(divisor));
    const MagicDivisor magic = {found.multiplier, found.shift};
    map_tile<D, V>(tile, [=, b = splat<V>(divisor)](V a, V, auto) {
      return Op::apply(a, b, magic_quotient(a, b, magic));
    });
    return false;
  }

  V zeros = {};
  map_tile<D, V>(tile, [&]<typename Count>(V a, V b, Count count) {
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

void MPSX_ISA::add_binary_kernels(Kernels& table) {
#define MPSX_ADD(kernel, name, dtypes) \
  for_each_dtype<dtypes>(              \
      [&]<DType D> { table.binary[int(BinaryOp::name)][int(D)] = kernel<name, D>; });
#define X(name, dtypes) MPSX_ADD(arithmetic, name, dtypes)
  MPSX_ARITHMETIC_OPS(X)
#undef X
#define X(name, dtypes) MPSX_ADD(integer_division, name, dtypes)
  MPSX_INTEGER_DIVISION_OPS(X)
#undef X
}

}  // namespace mpsx::host
