// Moves elements between memory, where they have their dtype, and vectors, where they have the
// type that they are computed in.
#pragma once

#include "csrc/host/simd/vector.h"

namespace mpsx::host {
namespace {

struct half {
  unsigned short bits;
};
struct bfloat {
  unsigned short bits;
};

template <DType>
struct Stored;
#define X(name, T)             \
  template <>                  \
  struct Stored<DType::name> { \
    using type = T;            \
  };
MPSX_DTYPES(X)
#undef X
template <DType D>
using TypeOf = typename Stored<D>::type;

// Calls f.operator()<D>() for each dtype of the set.
template <DTypeSet Set, typename F>
void for_each_dtype(F f) {
#define X(name, T) \
  if constexpr (contains(Set, DType::name)) f.template operator()<DType::name>();
  MPSX_DTYPES(X)
#undef X
}

template <typename T>
constexpr bool kIsComplex = false;
template <typename T>
constexpr bool kIsComplex<Complex<T>> = true;

template <typename T>
struct Packed {
  using type = Vec<T>;
};
template <typename T>
struct Packed<Complex<T>> {
  using type = Complex<Vec<T>>;
};
// A register's worth of numbers of type T.
template <typename T>
using Pack = typename Packed<T>::type;
template <typename V>
constexpr int64_t kWidth = kVectorBytes / sizeof(ScalarOf<V>);

// The plain integer or float that stands for a T inside a vector.
template <typename T>
using Raw = std::conditional_t<std::is_class_v<T>, unsigned short,
                               std::conditional_t<std::is_same_v<T, bool>, unsigned char, T>>;

// Integers wrap only if they are unsigned.
template <typename T>
struct Wrapping {
  using type = T;
};
template <typename T>
  requires std::is_integral_v<T>
struct Wrapping<T> {
  using type = std::make_unsigned_t<Raw<T>>;
};

template <typename T>
T read(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof(T));
  return value;
}

template <typename T>
void write(void* to, T value) {
  std::memcpy(to, &value, sizeof(T));
}

constexpr int64_t kCacheLine = 64;
// How far ahead of a loop to ask for memory. The CPU's own prefetcher stops at each 4 KB.
constexpr int64_t kPrefetchBytes = 4096;

// The address need not be valid.
inline void prefetch(const void* near, int64_t ahead) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(near) + ahead));
}

template <int64_t Bytes>
void prefetch_span(const char* near, int64_t ahead) {
#pragma GCC unroll 8
  for (int64_t i = 0; i < Bytes; i += kCacheLine) prefetch(near, ahead + i);
}

// The first `bytes` of a vector; the rest is zero, and its memory is not touched.
template <Vector R>
R read_prefix(const char* from, int64_t bytes) {
#if defined(__AVX512F__)
  const uint64_t mask = _bzhi_u64(~0ull, bytes);
  if constexpr (sizeof(R) == 64) {
    return as_type<R>(_mm512_maskz_loadu_epi8(mask, from));
  } else if constexpr (sizeof(R) == 32) {
    return as_type<R>(_mm256_maskz_loadu_epi8(mask, from));
  } else {
    const __m128i low = _mm_maskz_loadu_epi8(mask, from);
    return read<R>(&low);
  }
#else
#if defined(__AVX2__)
  if constexpr (sizeof(R) == 32 && sizeof(Element<R>) >= 4) {
    const auto mask = as_type<__m256i>(lane_numbers<Vec<int>>() < int(bytes / 4));
    return as_type<R>(_mm256_maskload_epi32(reinterpret_cast<const int*>(from), mask));
  }
#endif
  R value = {};
  if (bytes) std::memcpy(&value, from, bytes);
  return value;
#endif
}

template <Vector R>
void write_prefix(char* to, R value, int64_t bytes) {
#if defined(__AVX512F__)
  const uint64_t mask = _bzhi_u64(~0ull, bytes);
  if constexpr (sizeof(R) == 64) {
    _mm512_mask_storeu_epi8(to, mask, as_type<__m512i>(value));
  } else if constexpr (sizeof(R) == 32) {
    _mm256_mask_storeu_epi8(to, mask, as_type<__m256i>(value));
  } else {
    _mm_mask_storeu_epi8(to, mask, as_type<__m128i>(value));
  }
#else
#if defined(__AVX2__)
  if constexpr (sizeof(R) == 32 && sizeof(Element<R>) >= 4) {
    const auto mask = as_type<__m256i>(lane_numbers<Vec<int>>() < int(bytes / 4));
    return _mm256_maskstore_epi32(reinterpret_cast<int*>(to), mask, as_type<__m256i>(value));
  }
#endif
  std::memcpy(to, &value, bytes);
#endif
}

// Writes to an aligned address without first reading its cache line, where the CPU can.
template <Vector R>
void write_past_cache(char* to, R value) {
#if defined(__AVX512F__)
  if constexpr (sizeof(R) == 64) {
    return _mm512_stream_si512(reinterpret_cast<__m512i*>(to), as_type<__m512i>(value));
  }
#endif
#if defined(__AVX2__)
  if constexpr (sizeof(R) == 32) {
    return _mm256_stream_si256(reinterpret_cast<__m256i*>(to), as_type<__m256i>(value));
  } else if constexpr (sizeof(R) == 16) {
    return _mm_stream_si128(reinterpret_cast<__m128i*>(to), as_type<__m128i>(value));
  }
#endif
  write(to, value);
}

inline void finish_writes_past_cache() {
#if defined(__AVX2__)
  _mm_sfence();
#endif
}

// Widens integers. GCC would do it a lane or a half at a time.
template <Vector V, Vector R>
V extend(R raw) {
#if defined(MPSX_X86)
  constexpr int from = 8 * sizeof(Element<R>), to = 8 * sizeof(Element<V>);
  if constexpr (from < to) {
    const auto input = [&] {
      if constexpr (sizeof(R) >= 16) {
        return as_type<Vec<long long, sizeof(R) / 8>>(raw);
      } else {
        // Zeros in the upper half would crash GCC 12, once it folds this into a masked load.
        return splat<Vec<long long, 2>>(as_type<typename IntegerOfSize<sizeof(R)>::Signed>(raw));
      }
    }();
#define MPSX_EXTEND(a, b)                                                                  \
  if constexpr (from == a && to == b) {                                                    \
    return as_type<V>(std::is_signed_v<Element<R>> ? MPSX_X86(cvtepi##a##_epi##b)(input)   \
                                                   : MPSX_X86(cvtepu##a##_epi##b)(input)); \
  }
    MPSX_EXTEND(8, 32)
    MPSX_EXTEND(8, 64)
    MPSX_EXTEND(16, 32)
    MPSX_EXTEND(16, 64)
    MPSX_EXTEND(32, 64)
#undef MPSX_EXTEND
  }
#endif
  return __builtin_convertvector(raw, V);
}

using Halves = Vec<unsigned short, kLanes<Vec<float>>>;

#if defined(MPSX_X86)
inline Vec<float> from_half(Halves raw) {
  return MPSX_X86(cvtph_ps)(as_type<Vec<long long, kVectorBytes / 16>>(raw));
}
inline Halves to_half(Vec<float> x) {
  return as_type<Halves>(MPSX_X86(cvtps_ph)(x, _MM_FROUND_TO_NEAREST_INT));
}
#elif defined(__aarch64__)
inline Vec<float> from_half(Halves raw) { return vcvt_f32_f16(as_type<float16x4_t>(raw)); }
inline Halves to_half(Vec<float> x) { return as_type<Halves>(vcvt_f16_f32(x)); }
#else
inline Vec<float> from_half(Halves raw) {
  const auto bits = extend<Vec<unsigned>>(raw);
  const auto shifted = (bits & 0x7fff) << 13;
  const auto size = choose(shifted >= 0x7c00 << 13, as_type<Vec<float>>(shifted | 0x7f800000),
                           as_type<Vec<float>>(shifted) * 0x1p112f);
  return copysign(size, as_type<Vec<float>>(bits << 16));
}
inline Halves to_half(Vec<float> x) {
  using Bits = Vec<unsigned>;
  const auto size = abs(x);
  const auto bits = as_type<Bits>(size);
  const Bits normal = (bits - (112 << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
  // Adding a half leaves the multiple of 2^-24, rounded, in the low bits.
  const Bits subnormal = as_type<Bits>(size + 0.5f) & 0x7ff;
  const Bits special = choose(is_nan(x), splat<Bits>(0x7e00), splat<Bits>(0x7c00));
  const Bits rounded = choose(size < 0x1p-14f, subnormal, choose(size < 65536, normal, special));
  return __builtin_convertvector(rounded | (as_type<Bits>(x) >> 16 & 0x8000), Halves);
}
#endif

inline Halves upper_halves(Vec<unsigned> x) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  const auto low = as_type<__m256i>(x >> 16);
  return as_type<Halves>(
      _mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1)));
#else
  return __builtin_convertvector(x >> 16, Halves);
#endif
}

template <typename T, Vector V, Vector R>
V decode(R raw) {
  if constexpr (std::is_same_v<T, half>) {
    return from_half(raw);
  } else if constexpr (std::is_same_v<T, bfloat>) {
    return as_type<V>(extend<Vec<unsigned>>(raw) << 16);
  } else if constexpr (std::is_same_v<T, bool>) {
    // A view of other bytes as bool may hold any value.
    const V bytes = extend<V>(raw);
    return choose(bytes > 1, splat<V>(1), bytes);
  } else {
    return extend<V>(raw);
  }
}

template <typename T, Vector V>
auto encode(V x) {
  using R = Vec<Raw<T>, kLanes<V>>;
  if constexpr (std::is_same_v<T, half>) {
    return to_half(x);
  } else if constexpr (std::is_same_v<T, bfloat>) {
    const auto bits = as_type<Vec<unsigned>>(x);
    const auto rounded = bits + 0x7fff + (bits >> 16 & 1);
    return upper_halves(choose(is_nan(x), splat<Vec<unsigned>>(0x7fc00000), rounded));
  } else if constexpr (std::is_same_v<T, bool>) {
    return choose(x > 1, splat<V>(1), x);
  } else {
    return __builtin_convertvector(x, R);
  }
}

// Stands for a count of elements that fills the vector.
struct Whole {
  static constexpr bool kBypassCache = false;
};
struct WholePastCache {
  static constexpr bool kBypassCache = true;
};

// What the two vectors of `count` complex elements hold.
template <typename V, typename Count>
auto split_parts(Count count) {
  if constexpr (std::is_class_v<Count>) {
    return std::pair{count, count};
  } else {
    const int64_t first = 2 * count < kWidth<V> ? 2 * count : kWidth<V>;
    return std::pair{first, 2 * count - first};
  }
}

template <typename T, typename V, typename Count = Whole>
V load(const char* from, Count count = {}) {
  if constexpr (kIsComplex<T>) {
    using Part = decltype(T::re);
    using P = decltype(V::re);
    const auto [first, second] = split_parts<V>(count);
    const P a = load<Part, P>(from, first);
    const P b = load<Part, P>(from + kWidth<V> * sizeof(Part), second);
    return {shuffle<every_other<0>>(a, b), shuffle<every_other<1>>(a, b)};
  } else if constexpr (std::is_class_v<Count>) {
    return decode<T, V>(read<Vec<Raw<T>, kLanes<V>>>(from));
  } else {
    return decode<T, V>(read_prefix<Vec<Raw<T>, kLanes<V>>>(from, count * sizeof(T)));
  }
}

// Loads `count` elements, and anything into the other lanes.
template <typename T, typename V>
V load_at_least(const char* from, int64_t count, const char* limit) {
  if (limit - from >= int64_t(kWidth<V> * sizeof(T))) [[likely]] {
    return load<T, V>(from);
  }
  return load<T, V>(from, count);
}

template <typename T, typename V>
V load_one(const char* from) {
  if constexpr (kIsComplex<T>) {
    using Part = decltype(T::re);
    using P = decltype(V::re);
    return {load_one<Part, P>(from), load_one<Part, P>(from + sizeof(Part))};
  } else {
    return decode<T, V>(splat<Vec<Raw<T>, kLanes<V>>>(read<Raw<T>>(from)));
  }
}

template <typename T, typename V, typename Count = Whole>
void store(char* to, V x, Count count = {}) {
  if constexpr (kIsComplex<T>) {
    using Part = decltype(T::re);
    const auto [first, second] = split_parts<V>(count);
    store<Part>(to, shuffle<alternating<kWidth<V>, 0>>(x.re, x.im), first);
    store<Part>(to + kWidth<V> * sizeof(Part), shuffle<alternating<kWidth<V>, 1>>(x.re, x.im),
                second);
  } else if constexpr (!std::is_class_v<Count>) {
    write_prefix(to, encode<T>(x), count * sizeof(T));
  } else if constexpr (Count::kBypassCache) {
    write_past_cache(to, encode<T>(x));
  } else {
    write(to, encode<T>(x));
  }
}

// Calls body(first, Whole{}) for each full vector of `count` elements, then body(first, rest).
template <typename V, typename Body>
void for_each_vector(int64_t count, Body body) {
  int64_t i = 0;
  for (; i + kWidth<V> <= count; i += kWidth<V>) body(i, Whole{});
  if (i < count) body(i, count - i);
}

}  // namespace
}  // namespace mpsx::host
