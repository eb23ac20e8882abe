// Every access of a kernel to memory, and the way between stored elements and computed numbers.
#pragma once

#include "metal/kernels/codes.h"
#include "metal/kernels/params.h"
#include "metal/math/cast.h"

struct Buffer {
  device char* data;
  uint slot;
};

// What an entry point gives its kernel.
struct Launch {
  Buffer buffers[kBufferSlots];
  threadgroup uint* words;
  uint group;
  uint member;  // This thread's number in its group.
};

inline ulong thread_number(thread const Launch& at) {
  return ulong(at.group) * kGroupThreads + at.member;
}

template <typename T>
inline T read_at(Buffer from, long byte) {
  watch_buffer(from.slot, byte, sizeof(T));
  return *reinterpret_cast<device const T*>(from.data + byte);
}

template <typename T>
inline void write_at(Buffer to, long byte, T value) {
  watch_buffer(to.slot, byte, sizeof(T));
  *reinterpret_cast<device T*>(to.data + byte) = value;
}

template <typename T>
inline T read(Buffer from, long index) {
  return read_at<T>(from, index * long(sizeof(T)));
}

template <typename T>
inline void write(Buffer to, long index, T value) {
  write_at(to, index * long(sizeof(T)), value);
}

// Any of several faults may win.
inline void report(thread const Launch& at, Fault fault) {
  write(at.buffers[kFaultSlot], 0, uint(fault));
}

// A number of type T is kept as a `Raw`, and computed with as a `Wide`.
template <typename T, typename RawType = T, typename WideType = T>
struct Coding {
  using Raw = RawType;
  using Wide = WideType;
  static Wide decode(Raw x) { return Wide(x); }
  static Raw encode(Wide x) { return Raw(x); }
};

template <typename Part>
struct ComplexCoding {
  using Raw = Complex<typename Part::Raw>;
  using Wide = Complex<typename Part::Wide>;
  static Wide decode(Raw x) { return {Part::decode(x.re), Part::decode(x.im)}; }
  static Raw encode(Wide x) { return {Part::encode(x.re), Part::encode(x.im)}; }
};

template <typename T>
struct Storage {
  using Code = Coding<T>;
};
// A view of other bytes as bool may hold any value.
template <>
struct Storage<bool> {
  using Code = Coding<bool, unsigned char>;
};
template <>
struct Storage<half> {
  using Code = Coding<half, half, float>;
};
template <>
struct Storage<bfloat> {
  using Code = Coding<bfloat, bfloat, float>;
};
template <typename T>
struct Storage<Complex<T>> {
  using Code = ComplexCoding<typename Storage<T>::Code>;
};

template <typename T>
using WideOf = typename Storage<T>::Code::Wide;

// N elements, moved by one instruction.
template <typename T, int N>
struct alignas(sizeof(T) * N) Pack {
  typename Storage<T>::Code::Raw elements[N];
};

template <typename T, int N>
inline Pack<T, N> load_pack(Buffer from, long element) {
  return read_at<Pack<T, N>>(from, element * long(sizeof(T)));
}

template <typename T, int N>
inline void store_pack(Buffer to, long element, Pack<T, N> pack) {
  write_at(to, element * long(sizeof(T)), pack);
}

template <typename T, int N>
inline WideOf<T> get(thread const Pack<T, N>& pack, int i) {
  return Storage<T>::Code::decode(pack.elements[i]);
}

template <typename T, int N, typename V>
inline void set(thread Pack<T, N>& pack, int i, V x) {
  pack.elements[i] = Storage<T>::Code::encode(cast<WideOf<T>>(x));
}

template <typename T>
inline WideOf<T> load(Buffer from, long element) {
  const Pack<T, 1> pack = load_pack<T, 1>(from, element);
  return get(pack, 0);
}

template <typename T, typename V>
inline Pack<T, 1> packed(V x) {
  Pack<T, 1> pack;
  set(pack, 0, x);
  return pack;
}

// The same for a dtype that is known only at run time. Unless `Doubles`, the double-precision ones
// are left out, so that a kernel for other types has no such instruction.
template <bool Doubles>
struct AnyDType;

#define MPSX_LOAD(name, T) \
  case DType::name:        \
    return cast<V>(::mpsx::load<T>(from, element));
#define MPSX_STORE(name, T) \
  case DType::name:         \
    return store_pack(to, element, packed<T>(x));
#define MPSX_OMIT(name, T)
#define MPSX_ANY_DTYPE(Doubles, LOAD_DOUBLE, STORE_DOUBLE)       \
  template <>                                                    \
  struct AnyDType<Doubles> {                                     \
    template <typename V>                                        \
    static V load(Buffer from, int dtype, long element) {        \
      switch (DType(dtype)) {                                    \
        MPSX_DTYPES_BY_PRECISION(MPSX_LOAD, LOAD_DOUBLE)         \
        default:                                                 \
          return V{};                                            \
      }                                                          \
    }                                                            \
    template <typename V>                                        \
    static void store(Buffer to, int dtype, long element, V x) { \
      switch (DType(dtype)) {                                    \
        MPSX_DTYPES_BY_PRECISION(MPSX_STORE, STORE_DOUBLE)       \
        default:                                                 \
          return;                                                \
      }                                                          \
    }                                                            \
  };

MPSX_ANY_DTYPE(false, MPSX_OMIT, MPSX_OMIT)
#if MPSX_HAS_DOUBLE
MPSX_ANY_DTYPE(true, MPSX_LOAD, MPSX_STORE)
#endif

template <typename V>
inline V from_value(constant Number& number) {
  union {
    Number number;
    V value;
  } both = {{number.low, number.high}};
  return both.value;
}
