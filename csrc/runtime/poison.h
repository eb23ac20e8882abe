// Tells AddressSanitizer, in a build that has it, which cached memory no tensor owns.
#pragma once

#include <cstddef>

#if defined(MPSX_ASAN)
#include <sanitizer/asan_interface.h>
#endif

namespace mpsx {

#if defined(MPSX_ASAN)
constexpr size_t kRedZone = 64;
inline void poison(void* start, size_t bytes) { __asan_poison_memory_region(start, bytes); }
inline void unpoison(void* start, size_t bytes) { __asan_unpoison_memory_region(start, bytes); }
#else
constexpr size_t kRedZone = 0;
inline void poison(void*, size_t) {}
inline void unpoison(void*, size_t) {}
#endif

}  // namespace mpsx
