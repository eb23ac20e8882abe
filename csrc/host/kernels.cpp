#include "csrc/host/kernels.h"

#include <cstdlib>
#include <stdexcept>
#include <string>

namespace mpsx::host {
namespace {

struct InstructionSet {
  const char* name;
  bool supported;
  void (*add)(Kernels&);
};

#define MPSX_ADD(isa, file) isa::add_##file##_kernels(table);
#define MPSX_ADDERS(isa) [](Kernels& table) { MPSX_LOOPS(MPSX_ADD, isa) }

Kernels choose_kernels() {
#if defined(__x86_64__)
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                        __builtin_cpu_supports("bmi2");
  const InstructionSet sets[] = {
#if defined(MPSX_HAS_AVX512)
      {"avx512",
       has_avx2 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl"),
       MPSX_ADDERS(avx512)},
#endif
#if defined(MPSX_HAS_AVX2)
      {"avx2", has_avx2, MPSX_ADDERS(avx2)},
#endif
#if defined(MPSX_HAS_BASELINE)
      {"sse2", true, MPSX_ADDERS(baseline)},
#endif
  };
#else
  const InstructionSet sets[] = {{"neon", true, MPSX_ADDERS(baseline)}};
#endif
  const char* variable = std::getenv("MPSX_HOST_ISA");
  const std::string wanted = variable ? variable : "";
  std::string supported;
  for (const InstructionSet& set : sets) {
    if (!set.supported) continue;
    supported += std::string(" ") + set.name;
    if (!wanted.empty() && wanted != set.name) continue;
    Kernels table = {};
    table.name = set.name;
    set.add(table);
#if defined(__x86_64__)
    // MKL, which is torch's BLAS here, does not use AVX-512 on AMD's CPUs.
    table.beats_blas = table.matmul[0][0] && __builtin_cpu_is("amd");
#endif
    return table;
  }
  throw std::runtime_error("MPSX_HOST_ISA=" + wanted +
                           " is not one that this CPU runs:" + supported);
}

}  // namespace

const Kernels& kernels() {
  static const Kernels table = choose_kernels();
  return table;
}

}  // namespace mpsx::host
