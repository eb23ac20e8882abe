// Runs a plan over MPS's buffers on the host engine, in place.
#pragma once

#include "csrc/gpu/metal/stream.h"
#include "csrc/host/engine.h"

namespace mpsx::gpu::metal {

// Calls f on each operand that may be a buffer. Those that a plan does not use have none.
template <typename Plan, typename F>
void for_each_buffer(Plan& plan, F f) {
  using Kind = std::remove_const_t<Plan>;
  if constexpr (std::is_same_v<Kind, ElementwisePlan>) {
    for (auto& operand : plan.operands) {
      if (!operand.on_cpu) f(operand);
    }
  } else if constexpr (std::is_same_v<Kind, ReducePlan>) {
    for (auto* operand : {&plan.input, &plan.output}) f(*operand);
  } else {
    for (auto* operand : {&plan.data, &plan.bounds, &plan.reduced, &plan.data_grad}) f(*operand);
  }
}

template <typename Plan>
auto run_on_host(Plan plan) {
  wait_for_gpu();
  for_each_buffer(plan, [](Operand& operand) { operand.buffer = contents(operand.buffer); });
  return host::HostEngine().run(plan);
}

}  // namespace mpsx::gpu::metal
