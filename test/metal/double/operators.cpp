// MPS's kernels: each operator that has one on a Mac gets one here, which refuses float64 and runs
// the CPU's kernel on the GPU's view of the buffers.
#include <ATen/mps/MPSAllocatorInterface.h>
#include <ATen/mps/MPSStream.h>
#include <c10/core/CPUAllocator.h>

#include <cstring>

#include "csrc/delegate/base.h"
#include "csrc/delegate/unified.h"
#include "csrc/gpu/metal/platform.h"
#include "double.h"

namespace mps_double {
namespace {

using at::Tensor;
using c10::DispatchKey;
using c10::IValue;
using c10::Storage;

void refuse_double(const Tensor& tensor) {
  TORCH_CHECK_TYPE(
      tensor.scalar_type() != at::kDouble && tensor.scalar_type() != at::kComplexDouble,
      "Cannot convert a MPS Tensor to float64 dtype as the MPS framework doesn't support float64.");
}

void lay_out(const Tensor& tensor, const Tensor& like) {
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(like.sizes(), like.strides(),
                                                      like.storage_offset());
  tensor._set_conj(like.is_conj());
  tensor._set_neg(like.is_neg());
}

Tensor over(Storage storage, const Tensor& like) {
  c10::DispatchKeySet keys(storage.device().is_cpu() ? DispatchKey::CPU : DispatchKey::MPS);
  if (like._is_zerotensor()) keys = keys.add(DispatchKey::ZeroTensor);
  Tensor tensor = at::detail::make_tensor<c10::TensorImpl>(std::move(storage), keys, like.dtype());
  lay_out(tensor, like);
  return tensor;
}

c10::DataPtr upload(const Storage& of_cpu) {
  c10::DataPtr data = allocate(of_cpu.data() ? of_cpu.nbytes() : 0);
  claim_buffer(data.get());
  if (data) std::memcpy(gpu_address(data.get()), of_cpu.data(), of_cpu.nbytes());
  return data;
}

template <typename F>
void for_each_value(IValue& value, F f) {
  if (!value.isList()) return f(value);
  c10::impl::GenericList mapped(value.toList().elementType());
  for (IValue element : value.toListRef()) {
    f(element);
    mapped.push_back(element);
  }
  value = mapped;
}

class Mirror {
 public:
  void send(IValue& value) {
    if (value.isDevice()) value = c10::Device(c10::kCPU);
    if (value.isStorage()) value = to_cpu(value.toStorage());
    if (!value.isTensor() || !value.toTensor().defined()) return;
    const Tensor tensor = value.toTensor();
    for (const auto& [given, mirrored] : tensors_) {
      if (given.is_same(tensor)) return void(value = mirrored);
    }
    if (tensor.is_mps()) {
      refuse_double(tensor);
      value = over(to_cpu(tensor.storage()), tensor);
      if (tensor.requires_grad()) value.toTensor().set_requires_grad(true);
    }
    tensors_.emplace_back(tensor, value.toTensor());
  }

  void write_back() {
    for (const auto& [of_mps, of_cpu] : storages_) {
      if (of_cpu.data() == gpu_address(of_mps.data())) continue;
      of_mps.set_data_ptr_noswap(upload(of_cpu));
      of_mps.set_nbytes(of_cpu.nbytes());
    }
    for (const auto& [given, mirrored] : tensors_) {
      if (!given.is_mps()) continue;
      given.unsafeGetTensorImpl()->set_storage_keep_dtype(to_mps(mirrored.storage()));
      lay_out(given, mirrored);
    }
  }

  void receive(IValue& value) {
    if (!value.isTensor() || !value.toTensor().defined()) return;
    const Tensor tensor = value.toTensor();
    for (const auto& [given, mirrored] : tensors_) {
      if (mirrored.is_same(tensor)) return void(value = given);
    }
    refuse_double(tensor);
    value = over(to_mps(tensor.storage()), tensor);
  }

 private:
  Storage to_cpu(const Storage& storage) {
    for (const auto& [of_mps, of_cpu] : storages_) {
      if (of_mps.is_alias_of(storage)) return of_cpu;
    }
    claim_buffer(storage.data());
    return storages_
        .emplace_back(storage, Storage({}, storage.nbytes(),
                                       c10::DataPtr(gpu_address(storage.data()), c10::kCPU),
                                       c10::GetCPUAllocator(), storage.resizable()))
        .second;
  }

  Storage to_mps(const Storage& storage) {
    for (const auto& [of_mps, of_cpu] : storages_) {
      if (of_cpu.is_alias_of(storage)) return of_mps;
    }
    const Storage copy({}, storage.nbytes(), upload(storage), at::mps::getIMPSAllocator(), true);
    return storages_.emplace_back(copy, storage).first;
  }

  std::vector<std::pair<Storage, Storage>> storages_;
  std::vector<std::pair<Tensor, Tensor>> tensors_;
};

void run_on_gpu(const c10::OperatorHandle& op, c10::Stack* stack) {
  const auto& arguments = op.schema().arguments();
  const size_t first = stack->size() - arguments.size();
  const auto is_on_cpu = [&](int i) { return (*stack)[first + i].toTensor().is_cpu(); };
  // These are the calls that MPS itself waits in.
  const bool waits = op.hasTag(at::Tag::dynamic_output_shape) ||
                     op.hasTag(at::Tag::data_dependent_output) ||
                     (op.schema().name() == "aten::copy_" && (is_on_cpu(0) || is_on_cpu(1)));
  mpsx::gpu::metal::on_queue([&] {
    catch_up();
    Mirror mirror;
    for (size_t i = 0; i < arguments.size(); ++i) {
      IValue& value = (*stack)[first + i];
      if (arguments[i].name() == "generator") {
        value = mpsx::cpu_generator(value.isNone() ? mpsx::base().hooks.getDefaultGenerator()
                                                   : value.toGenerator());
      }
      for_each_value(value, [&](IValue& element) { mirror.send(element); });
    }
    op.redispatchBoxed(c10::DispatchKeySet(DispatchKey::CPU), stack);
    mirror.write_back();
    for (size_t i = first; i < stack->size(); ++i) {
      for_each_value((*stack)[i], [&](IValue& element) { mirror.receive(element); });
    }
    if (waits) at::mps::getCurrentMPSStream()->synchronize(at::mps::SyncType::COMMIT_AND_WAIT);
  });
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, MPS, m) {
  for (const char* name : {
#include "mps_operators.inc"
       }) {
    m.impl(name, torch::CppFunction::makeFromBoxedFunction<run_on_gpu>());
  }
}

}  // namespace mps_double
