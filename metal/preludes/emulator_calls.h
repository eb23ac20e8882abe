// How a kernel that was compiled for the CPU calls back into the emulator.
#pragma once

namespace mpsx {

struct EmulatedLaunch {
  unsigned (*shuffle_word)(unsigned word, unsigned lane);
  void (*barrier)();
  void (*watch_threadgroup)(unsigned word, bool writes);
  // Does not return.
  void (*bad_access)(unsigned slot, long offset, unsigned bytes);

  char* const* buffers;
  const long* extents;
  const void* params;
};

}  // namespace mpsx
