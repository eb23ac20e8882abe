// Conversions between dtypes, with c10::convert's results.
#include "csrc/host/simd/memory.h"

namespace mpsx::host {
namespace {

template <typename To, typename From>
void cast_plain(void* to, const void* from, int64_t count) {
  using Source = std::conditional_t<std::is_same_v<From, bool>, unsigned char, From>;
  To* __restrict results = static_cast<To*>(to);
  const Source* __restrict inputs = static_cast<const Source*>(from);
  for (int64_t i = 0; i < count; ++i) {
    // By way of a bool, GCC would not vectorise it.
    if constexpr (std::is_same_v<From, bool>) {
      results[i] = cast<To>(inputs[i] > 1 ? Source(1) : inputs[i]);
    } else {
      results[i] = cast<To>(inputs[i]);
    }
  }
}

template <typename To, typename From, int Parts>
MPSX_KERNEL void cast_through_float(void* to, const void* from, int64_t count) {
  for_each_vector<Vec<float>>(count * Parts, [&](int64_t i, auto some) {
    const auto x = load<From, Vec<float>>(static_cast<const char*>(from) + i * sizeof(From), some);
    store<To>(static_cast<char*>(to) + i * sizeof(To), x, some);
  });
}

template <DType Narrow, typename Part, int Parts>
void add_narrow(Kernels& table) {
  table.cast[int(Narrow)][int(widened(Narrow))] = cast_through_float<Part, float, Parts>;
  table.cast[int(widened(Narrow))][int(Narrow)] = cast_through_float<float, Part, Parts>;
}

}  // namespace

void MPSX_ISA::add_cast_kernels(Kernels& table) {
  table.has_masked_stores = kVectorBytes == 64;
  constexpr DTypeSet plain = kExact | between(DType::Float, DType::Double) | kComplexes;
  for_each_dtype<plain>([&]<DType To> {
    for_each_dtype<plain & ~just(To)>(
        [&]<DType From> { table.cast[int(To)][int(From)] = cast_plain<TypeOf<To>, TypeOf<From>>; });
  });
  add_narrow<DType::Half, half, 1>(table);
  add_narrow<DType::BFloat16, bfloat, 1>(table);
  add_narrow<DType::ComplexHalf, half, 2>(table);
}

}  // namespace mpsx::host
