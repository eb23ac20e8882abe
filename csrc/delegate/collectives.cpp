// torch.distributed's collectives run on the base's own backend, over aliases.
#include <torch/csrc/distributed/c10d/Work.hpp>

#include "csrc/delegate/base.h"
#include "csrc/delegate/crossing.h"
#include "csrc/delegate/delegate.h"
#include "csrc/delegate/overrides.h"

namespace mpsx {
namespace {

using at::Tensor;
using c10::intrusive_ptr;
using c10::ivalue::Future;

std::vector<Tensor> to_mpsx(std::vector<Tensor> tensors) {
  // No backend takes MPS tensors, so there a collective runs on the CPU's aliases.
  Crossing crossing(base().unified);
  for (Tensor& tensor : tensors) tensor = crossing.to_mpsx(tensor);
  return tensors;
}

// The backend's handle to a collective in flight, with its results on mpsx.
class Work final : public c10d::Work {
 public:
  explicit Work(intrusive_ptr<c10d::Work> inner)
      : c10d::Work(-1, inner->retrieveOpType()), inner_(std::move(inner)) {}

  bool isCompleted() override { return inner_->isCompleted(); }
  bool isSuccess() const override { return inner_->isSuccess(); }
  std::exception_ptr exception() const override { return inner_->exception(); }
  int sourceRank() const override { return inner_->sourceRank(); }
  void synchronize() override { inner_->synchronize(); }
  bool wait(std::chrono::milliseconds timeout) override { return inner_->wait(timeout); }
  void blockCurrentStream() override { inner_->blockCurrentStream(); }
  void abort() override { inner_->abort(); }
  intrusive_ptr<Future> getFutureResult() override { return inner_->getFutureResult(); }
  float getDuration() const override { return inner_->getDuration(); }
  uint64_t getSequencenumber() const override { return inner_->getSequencenumber(); }

  std::vector<Tensor> result() override { return to_mpsx(inner_->result()); }

  intrusive_ptr<Future> getFuture() override {
    const intrusive_ptr<Future> theirs = inner_->getFuture();
    // A future that knows its devices makes its waiters' streams wait too.
    std::vector<c10::Device> devices;
    for (const c10::Device device : theirs->devices()) devices.push_back(mpsx_device(device));
    auto ours = c10::make_intrusive<Future>(theirs->elementType(), std::move(devices));
    theirs->addCallback([ours](Future& done) {
      if (done.hasError()) return ours->setError(done.exception_ptr());
      const c10::IValue value = done.value();
      ours->markCompleted(value.isTensorList() ? to_mpsx(value.toTensorVector()) : value);
    });
    return ours;
  }

 private:
  const intrusive_ptr<c10d::Work> inner_;
};

void collective(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack) {
  delegate(op, keys, stack);
  if (op.schema().returns().empty()) return;
  // The handle is null when the backend has already waited.
  if (auto inner = stack->back().toCustomClass<c10d::Work>()) {
    stack->back() = intrusive_ptr<c10d::Work>(c10::make_intrusive<Work>(std::move(inner)));
  }
}

// The sum has other components than the input, so it cannot arrive through shared memory.
void sparse_allreduce(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack) {
  const auto tensors = (stack->end() - op.schema().arguments().size())->toTensorVector();
  collective(op, keys, stack);
  const auto work = stack->back().toCustomClass<c10d::Work>();
  work->wait();
  const std::vector<Tensor> sums = work->result();
  for (size_t i = 0; i < tensors.size(); ++i) tensors[i].copy_(sums.at(i));
}

}  // namespace

void register_collectives() {
  using c10::DispatchKey;
  auto& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    if (name.getNamespace() != "c10d") continue;
    // torch's own kernels would hand mpsx tensors to the backend.
    if (dispatcher.findOp(name)->hasKernelForDispatchKey(DispatchKey::PrivateUse1)) {
      override_kernel(name, DispatchKey::PrivateUse1, boxed<collective>());
    }
    if (name.name == "c10d::allreduce_") {
      override_kernel(name, DispatchKey::SparsePrivateUse1, boxed<sparse_allreduce>());
    }
  }
}

}  // namespace mpsx
