// The gaps are those of torch 2.13: the failures that its OpInfo database expects of MPS, and the
// refusals in its MPS kernels. A needless row costs only speed.
#include "csrc/delegate/mps_gaps.h"

#include <algorithm>
#include <sstream>
#include <unordered_map>

namespace mpsx {
namespace {

using enum c10::ScalarType;
using Arguments = c10::ArrayRef<c10::IValue>;

constexpr ScalarTypes kAny = ~ScalarTypes(0);
constexpr ScalarTypes kComplex = bit(ComplexHalf) | bit(ComplexFloat);
constexpr ScalarTypes kHalves = bit(Half) | bit(BFloat16);
constexpr ScalarTypes kIntegers = bit(Byte) | bit(Char) | bit(Short) | bit(Int) | bit(Long);
// No operator of MPS has the rest, such as float64 and the float8 types. Of the wider unsigned
// integers, it has only some.
constexpr ScalarTypes kOnMps = bit(Bool) | kIntegers | kHalves | bit(Float) | kComplex;

const c10::IValue& named(const c10::FunctionSchema& schema, Arguments arguments, const char* name) {
  return arguments[schema.argumentIndexWithName(name).value()];
}

bool is_transposed_3d(const c10::FunctionSchema& schema, Arguments arguments) {
  return named(schema, arguments, "transposed").toBool() &&
         named(schema, arguments, "weight").toTensor().dim() == 5;
}

// Every call has an int64 index.
bool has_long_data(const c10::FunctionSchema&, Arguments arguments) {
  return arguments[0].toTensor().scalar_type() == Long;
}

bool has_uneven_windows(const c10::FunctionSchema&, Arguments arguments) {
  const at::IntArrayRef sizes = arguments[0].toTensor().sizes();
  const std::vector<int64_t> others =
      arguments[1].isTensor() ? arguments[1].toTensor().sizes().vec() : arguments[1].toIntVector();
  const bool is_forward = !arguments[1].isTensor();
  for (size_t back = 1; back <= std::min({sizes.size(), others.size(), size_t(2)}); ++back) {
    int64_t input = sizes.end()[-back], output = others.end()[-back];
    if (!is_forward) std::swap(input, output);
    if (output == 0 || input % output != 0) return true;
  }
  return false;
}

struct Gap {
  const char* operators;  // Of aten, with all their overloads and their in-place forms.
  ScalarTypes types;
  bool (*when)(const c10::FunctionSchema&, Arguments) = nullptr;
};

constexpr Gap kGaps[] = {
    // MPS's "kernels" for these copy to the CPU, with a warning.
    {"embedding_renorm linalg_svd _slow_conv2d_forward", kAny},
    // A composite that accepts only the CPU and CUDA.
    {"mode", kAny},
    // With integer weights, the result is float64.
    {"bincount", kAny},
    {"addmm addr pow renorm silu var var_mean std std_mean channel_shuffle im2col _log_softmax "
     "_to_sparse replication_pad1d replication_pad2d replication_pad3d",
     kComplex},
    {"cholesky cholesky_inverse _cholesky_solve_helper linalg_cholesky_ex linalg_inv_ex linalg_qr "
     "linalg_lu linalg_lu_factor_ex linalg_lu_solve lu_unpack triangular_solve "
     "linalg_solve_triangular _linalg_solve_ex _linalg_det _linalg_slogdet",
     kComplex},
    {"linear", kIntegers},
    {"convolution _convolution convolution_backward", kIntegers | kComplex},
    {"convolution _convolution convolution_backward", kHalves, is_transposed_3d},
    {"upsample_bicubic2d _upsample_bicubic2d_aa _upsample_bilinear2d_aa", bit(Byte)},
    {"index_reduce scatter_reduce", bit(Long), has_long_data},
    {"_adaptive_avg_pool2d adaptive_avg_pool2d _adaptive_avg_pool2d_backward", kAny,
     has_uneven_windows},
};

}  // namespace

bool is_mps_gap(const c10::FunctionSchema& schema, Arguments arguments, ScalarTypes types) {
  if (types & ~kOnMps) return true;
  static const auto& by_name = *[] {
    auto* all = new std::unordered_multimap<std::string, const Gap*>;
    for (const Gap& gap : kGaps) {
      std::istringstream names(gap.operators);
      for (std::string name; names >> name;) {
        for (const char* suffix : {"", "_"}) all->emplace("aten::" + name + suffix, &gap);
      }
    }
    return all;
  }();
  const auto [first, end] = by_name.equal_range(schema.name());
  return std::any_of(first, end, [&](const auto& entry) {
    const Gap& gap = *entry.second;
    return (gap.types & types) && (!gap.when || gap.when(schema, arguments));
  });
}

}  // namespace mpsx
