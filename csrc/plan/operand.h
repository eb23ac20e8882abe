// Where a launch finds its elements.
#pragma once

#include <cstdint>

#include "csrc/plan/dtype.h"

namespace mpsx {

struct Operand {
  // The base's handle for the storage. It is an address only where the base is the CPU.
  void* buffer = nullptr;
  int64_t offset = 0;  // Bytes from the start of the buffer.
  int64_t extent = 0;  // Bytes in the buffer.
  DType dtype = DType::Bool;
  // A 0-dim CPU tensor. Its buffer is host memory on every engine.
  bool on_cpu = false;
  int8_t device = 0;  // Its index.
};

// One number of any dtype.
struct alignas(16) Immediate {
  char bytes[16] = {};
};

}  // namespace mpsx
