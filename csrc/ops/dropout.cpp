// bernoulli_, dropout and its gradient. They draw what the CPU draws, so a seeded script gets the
// same masks.
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/EmptyTensor.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/native_dropout_backward_ops.h>
#include <ATen/ops/native_dropout_ops.h>

#include "csrc/ops/elementwise.h"
#include "csrc/runtime/generator.h"

namespace mpsx {
namespace {

using at::Tensor;

// Copying the generator's state costs as much as the CPU takes for about this many draws.
constexpr int64_t kMinDraws = 128;

void draw(const Tensor& out, double probability, const at::Generator& of_cpu) {
  auto& generator = *of_cpu.get<at::CPUGeneratorImpl>();
  const std::lock_guard lock(generator.mutex_);
  at::mt19937 stream = generator.engine();
  at::mt19937_data_pod state = stream.data();
  Twister twister;
  std::copy(state.state_.begin(), state.state_.end(), twister.words);
  twister.used = Twister::kWords + 1 - state.left_;
  engine().run(BernoulliPlan{operand(out), out.numel(), probability, twister});
  std::copy(twister.words, std::end(twister.words), state.state_.begin());
  state.next_ = twister.used;
  state.left_ = Twister::kWords + 1 - twister.used;
  stream.set_data(state);
  generator.set_engine(stream);
}

// Some builds of torch draw with MKL instead.
bool draws_as_the_cpu_does() {
  static const bool alike = [] {
    const auto bytes = [] { return at::detail::empty_cpu({kMinDraws}, at::kByte); };
    Tensor ours = bytes(), theirs = bytes();
    draw(ours, 0.5, at::detail::createCPUGenerator());
    at::_ops::bernoulli__float::redispatch(c10::DispatchKeySet(c10::DispatchKey::CPU), theirs, 0.5,
                                           at::detail::createCPUGenerator());
    return std::memcmp(ours.const_data_ptr(), theirs.const_data_ptr(), kMinDraws) == 0;
  }();
  return alike;
}

Tensor bernoulli_(Tensor& self, double probability, std::optional<at::Generator> generator) {
  if (!(0 <= probability && probability <= 1) || self.numel() < kMinDraws ||
      !is_one_of(kCommon, self.scalar_type()) || !self.is_non_overlapping_and_dense() ||
      !draws_as_the_cpu_does()) {
    return {};
  }
  draw(self, probability,
       base_generator(generator && generator->defined() ? *generator : default_generator(0)));
  return self;
}

Tensor scale_kept(const Tensor& x, const Tensor& mask, double scale) {
  if (!is_one_of(kReals, x.scalar_type()) || mask.scalar_type() != at::kBool) return {};
  return Elementwise({}, {&x, &mask})
      .try_run(ElementwiseOp::MultiplyScaled,
               immediate(scale, x.scalar_type() == at::kDouble ? at::kDouble : at::kFloat));
}

std::tuple<Tensor, Tensor> dropout(const Tensor& x, double p, std::optional<bool> train) {
  if (!train.value_or(true) || !(0 <= p && p < 1) || x.numel() == 0 ||
      !is_one_of(kReals, x.scalar_type()))
    return {};
  const Tensor mask = at::empty_like(x, x.options().dtype(at::kBool)).bernoulli_(1 - p);
  return {scale_kept(x, mask, 1 / (1 - p)), mask};
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  add_faster<Speedup::Bernoulli, at::_ops::bernoulli__float, bernoulli_>(m);
  add_faster<Speedup::Elementwise, at::_ops::native_dropout, dropout>(m);
  add_faster<Speedup::Elementwise, at::_ops::native_dropout_backward, scale_kept>(m);
}

}  // namespace mpsx
