#include "csrc/gpu/emulator/fiber.h"

#include <cstdint>

#include "csrc/runtime/poison.h"

#if defined(MPSX_ASAN)
#define MPSX_IF_ASAN(...) __VA_ARGS__
#else
#define MPSX_IF_ASAN(...)
#endif

// Saves the registers that a call must keep, and returns on the other stack.
extern "C" void mpsx_switch_stacks(void** save, void* next) asm("mpsx_switch_stacks")
    __attribute__((visibility("hidden")));

// clang-format off
#if defined(__x86_64__)
constexpr int kFrameWords = 8, kReturnWord = 6;
asm(R"(
  .text
  .p2align 4
mpsx_switch_stacks:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  pop %rax
  jmp *%rax
)");
#else
constexpr int kFrameWords = 20, kReturnWord = 1;
asm(R"(
  .text
  .p2align 4
mpsx_switch_stacks:
  stp x29, x30, [sp, #-160]!
  stp x19, x20, [sp, #16]
  stp x21, x22, [sp, #32]
  stp x23, x24, [sp, #48]
  stp x25, x26, [sp, #64]
  stp x27, x28, [sp, #80]
  stp d8, d9, [sp, #96]
  stp d10, d11, [sp, #112]
  stp d12, d13, [sp, #128]
  stp d14, d15, [sp, #144]
  mov x2, sp
  str x2, [x0]
  mov sp, x1
  ldp x19, x20, [sp, #16]
  ldp x21, x22, [sp, #32]
  ldp x23, x24, [sp, #48]
  ldp x25, x26, [sp, #64]
  ldp x27, x28, [sp, #80]
  ldp d8, d9, [sp, #96]
  ldp d10, d11, [sp, #112]
  ldp d12, d13, [sp, #128]
  ldp d14, d15, [sp, #144]
  ldp x29, x30, [sp], #160
  ret
)");
#endif
// clang-format on

namespace mpsx::gpu {
namespace {

// Not a power of two, so that the tops of the stacks fall in different cache sets.
constexpr size_t kStackBytes = (64 << 10) + 448;

thread_local Fiber* resumed = nullptr;

}  // namespace

void Fiber::start(void (*body)()) {
  if (!stack_) stack_.reset(new char[kStackBytes]);
  // The frames that it never left are still marked.
  if (own_) unpoison(own_, stack_.get() + kStackBytes - static_cast<char*>(own_));
  body_ = body;
  void** frame = reinterpret_cast<void**>(stack_.get() + kStackBytes) - kFrameWords;
  for (int i = 0; i < kFrameWords; ++i) frame[i] = nullptr;
  frame[kReturnWord] = reinterpret_cast<void*>(&enter);
  own_ = frame;
}

void Fiber::enter() {
  Fiber& self = *resumed;
  MPSX_IF_ASAN(
      __sanitizer_finish_switch_fiber(nullptr, &self.caller_stack_, &self.caller_stack_bytes_));
  self.body_();
  __builtin_trap();
}

void Fiber::resume() {
  resumed = this;
  MPSX_IF_ASAN(void* frames; __sanitizer_start_switch_fiber(&frames, stack_.get(), kStackBytes));
  mpsx_switch_stacks(&caller_, own_);
  MPSX_IF_ASAN(__sanitizer_finish_switch_fiber(frames, nullptr, nullptr));
}

void Fiber::pause() {
  MPSX_IF_ASAN(void* frames;
               __sanitizer_start_switch_fiber(&frames, caller_stack_, caller_stack_bytes_));
  mpsx_switch_stacks(&own_, caller_);
  MPSX_IF_ASAN(__sanitizer_finish_switch_fiber(frames, &caller_stack_, &caller_stack_bytes_));
}

}  // namespace mpsx::gpu
