#include "csrc/gpu/source.h"

#include <map>
#include <set>
#include <sstream>

namespace mpsx::gpu {
namespace {

using std::string;

// The build writes out the files of metal/ as this table.
const std::map<string, const char*>& files() {
  static const auto& table = *new std::map<string, const char*>{
#include "metal_files.inc"
  };
  return table;
}

// No run-time compiler is given a search path, so this does its own including.
void include(const string& path, std::set<string>& seen, string& text) {
  if (!seen.insert(path).second) return;
  std::istringstream lines(files().at(path));
  for (string line; std::getline(lines, line);) {
    if (line.starts_with("#include \"")) {
      include(line.substr(10, line.rfind('"') - 10), seen, text);
    } else if (line != "#pragma once") {
      text += line + "\n";
    }
  }
}

// Repeats a pattern for each slot, whose number takes the place of `#`.
string for_each_slot(const string& pattern) {
  string text;
  for (int slot = 0; slot < kBufferSlots; ++slot) {
    for (const char c : pattern) text += c == '#' ? char('0' + slot) : c;
  }
  return text;
}

string entry_point(Target target, const string& name) {
  const string kernel = "mpsx::" + name + "_Kernel", params = kernel + "::Params";
  const string words = " words[" + kernel + "::kThreadgroupWords];\n";
  const auto run = [&](const string& buffer, const string& rest, const string& arguments) {
    return "  const mpsx::Launch at = {{" + for_each_slot("{" + buffer + ", #}, ") + "}, " + rest +
           "};\n  " + kernel + "::run(at, " + arguments + ");\n}\n";
  };
  switch (target) {
    case Target::Metal:
      return "[[max_total_threads_per_threadgroup(" + std::to_string(kGroupThreads) +
             ")]]\nkernel void " + name + "(" + for_each_slot("device char* b# [[buffer(#)]], ") +
             "constant " + params + "& p [[buffer(" + std::to_string(kBufferSlots) +
             ")]], uint2 group [[threadgroup_position_in_grid]], "
             "uint member [[thread_index_in_threadgroup]]) {\n  threadgroup uint" +
             words + run("b#", "words, group.y, member", "p");
    case Target::Cuda:
      // With no least number of groups, ptxas spills a register or two to fit one more.
      return "extern \"C\" __global__ void __launch_bounds__(mpsx::kGroupThreads, 1) " + name +
             "(" + for_each_slot("char* b#, ") + "const __grid_constant__ " + params +
             " p) {\n  __shared__ unsigned" + words +
             run("b#", "words, blockIdx.x, threadIdx.x", "p");
    case Target::Emulator:
      break;
  }
  return "extern \"C\" const unsigned " + name + "_words = " + kernel + "::kThreadgroupWords;\n" +
         "extern \"C\" void " + name +
         "(const mpsx::EmulatedLaunch* launch, unsigned* words, unsigned group, unsigned member) "
         "{\n"
         "  if (mpsx::launch != launch) mpsx::launch = launch;\n" +
         run("launch->buffers[#]", "words, group, member",
             "*static_cast<const " + params + "*>(launch->params)");
}

}  // namespace

string source_for(Target target, std::span<const KernelId> kernels) {
  constexpr const char* preludes[] = {"metal", "cuda", "emulator"};
  std::set<string> seen;
  string text;
  include(string("metal/preludes/") + preludes[int(target)] + ".h", seen, text);
  text += "namespace mpsx {\n";
  for (const KernelId& id : kernels) {
    include(string("metal/kernels/") + id.header() + ".h", seen, text);
    text += "using " + id.name() + "_Kernel = " + id.type() + ";\n";
  }
  text += "}  // namespace mpsx\n";
  for (const KernelId& id : kernels) text += entry_point(target, id.name());
  return text;
}

}  // namespace mpsx::gpu
