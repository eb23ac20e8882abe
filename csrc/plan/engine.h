// What runs plans. The operators know no engine but through this.
#pragma once

#include <map>
#include <stdexcept>
#include <string>

#include "csrc/plan/elementwise.h"
#include "csrc/plan/host_only.h"
#include "csrc/plan/index.h"
#include "csrc/plan/reduce.h"
#include "csrc/plan/segment.h"

namespace mpsx {

constexpr const char* describe(Fault fault) {
  switch (fault) {
    case Fault::ZeroDivisor:
      return "ZeroDivisionError: integer division or remainder by zero";
    case Fault::NegativeLength:
      return "segment_reduce(): lengths contains negative value!";
    case Fault::LengthsPastEnd:
      return "segment_reduce(): Expected all rows of lengths along axis to sum to "
             "data.size(axis), but a row sums to more";
    case Fault::LengthsTooShort:
      return "segment_reduce(): Expected all rows of lengths along axis to sum to "
             "data.size(axis), but a row sums to less; unsafe=True allows that";
    case Fault::OffsetOutside:
      return "segment_reduce(): offsets must lie between 0 and data.size(axis)";
    case Fault::OffsetsDecrease:
      return "segment_reduce(): offsets must not decrease";
    case Fault::IndexOutside:
      return "index out of range";
    case Fault::None:
      break;
  }
  return "";
}

// The operators whose kernels are no more right than the base's, and so run only where they have
// been measured to be faster.
enum class Speedup { Elementwise, Reductions, Indexing, Matmul, Pooling, Bernoulli };

class Engine {
 public:
  virtual ~Engine() = default;

  // Elementwise, reduction and index plans have at least one output element.
  [[nodiscard]] virtual Fault run(const ElementwisePlan& plan) = 0;
  virtual void run(const ReducePlan& plan) = 0;
  [[nodiscard]] virtual Fault run(const SegmentPlan& plan) = 0;

  virtual bool has(Speedup speedup) const = 0;
  [[nodiscard]] virtual Fault run(const IndexPlan& plan) = 0;
  virtual void run(const MatmulPlan&) { throw std::logic_error("no matmul kernel"); }
  virtual void run(const PoolPlan&) { throw std::logic_error("no pooling kernel"); }
  virtual void run(const BernoulliPlan&) { throw std::logic_error("no Bernoulli kernel"); }

  // Waits for one element.
  virtual Immediate read(const Operand& operand) = 0;
  // An engine that does not wait for its kernels finds some faults after `run` has returned. This
  // gives each of them once, and does not wait.
  virtual Fault take_late_fault() { return Fault::None; }

  virtual std::string device_name(int index) = 0;
  // How often each GPU kernel has been launched.
  virtual std::map<std::string, int64_t> launch_counts() { return {}; }
};

}  // namespace mpsx
