#include "csrc/delegate/crossing.h"

#include <ATen/SparseCsrTensorImpl.h>
#include <ATen/SparseTensorImpl.h>

#include "csrc/delegate/base.h"
#include "csrc/delegate/unified.h"
#include "csrc/runtime/allocator.h"
#include "csrc/runtime/guard.h"

namespace mpsx {
namespace {

using at::Tensor;
using c10::DispatchKeySet;
using c10::TensorImpl;

// Kernels ask whether two arguments are the same tensor, but not two members of a long list, and
// looking through all of those would take quadratic time.
constexpr size_t kMaxSearched = 16;

DispatchKeySet moved_to(DispatchKeySet keys, c10::DeviceType type) {
  const c10::BackendComponent from = keys.highestBackendKey(), to = backend_of(type);
  keys = keys - c10::getAutocastRelatedKeySetFromBackend(from) - c10::python_ks;
  return keys.remove_backend(from) | DispatchKeySet(to) |
         c10::getAutocastRelatedKeySetFromBackend(to);
}

// A dense tensor like `model` in all but its storage. The conj, neg and ZeroTensor bits are keys.
class DenseTwin final : public TensorImpl {
 public:
  // With no autograd key, TensorImpl does not allocate a version counter only for it to be dropped.
  DenseTwin(const TensorImpl& model, c10::Storage storage)
      : TensorImpl(VIEW, std::move(storage), DispatchKeySet(c10::DispatchKey::CPU), model.dtype()) {
    key_set_ = moved_to(model.key_set(), storage_.device_type());
    version_counter_ = model.version_counter();
    set_sizes_and_strides(model.sizes(), model.strides(), model.storage_offset());
  }
};

void move_to(TensorImpl& impl, c10::Storage storage) {
  impl._change_backend_component_keys(storage.device());
  impl.set_storage_keep_dtype(std::move(storage));
}

Tensor with_storage(const Tensor& model, c10::Storage storage) {
  const TensorImpl& impl = *model.unsafeGetTensorImpl();
  if (!model.is_nested() && !model.is_quantized()) {
    return Tensor(c10::make_intrusive<DenseTwin>(impl, std::move(storage)));
  }
  auto twin = impl.shallow_copy_and_detach(impl.version_counter(), true);
  move_to(*twin, std::move(storage));
  return Tensor(std::move(twin));
}

bool is_sparse(const Tensor& tensor) {
  return tensor.key_set().has_any(
      DispatchKeySet({c10::DispatchKey::Sparse, c10::DispatchKey::SparseCsr}));
}

// Gives one sparse tensor the shape of another, and its component tensors as `carry` maps them.
template <typename Carry>
void copy_components(const Tensor& to, const Tensor& from, Carry carry) {
  if (from.is_sparse()) {
    const auto& source = static_cast<at::SparseTensorImpl&>(*from.unsafeGetTensorImpl());
    auto& target = static_cast<at::SparseTensorImpl&>(*to.unsafeGetTensorImpl());
    target.raw_resize_(source.sparse_dim(), source.dense_dim(), source.sizes());
    target.set_indices_and_values_unsafe(carry(source.indices()), carry(source.values()));
    target.set_coalesced(source.coalesced());
  } else {
    const auto& source = static_cast<at::SparseCsrTensorImpl&>(*from.unsafeGetTensorImpl());
    auto& target = static_cast<at::SparseCsrTensorImpl&>(*to.unsafeGetTensorImpl());
    target.set_layout(from.layout());
    target.set_member_tensors(carry(source.compressed_indices()), carry(source.plain_indices()),
                              carry(source.values()), source.sizes());
  }
}

template <typename Carry>
Tensor with_components(const Tensor& model, c10::Device device, Carry carry) {
  const DispatchKeySet keys = moved_to(model.key_set(), device.type());
  Tensor twin = model.is_sparse()
                    ? at::detail::make_tensor<at::SparseTensorImpl>(keys, model.dtype())
                    : at::detail::make_tensor<at::SparseCsrTensorImpl>(keys, device, model.layout(),
                                                                       model.dtype());
  copy_components(twin, model, carry);
  return twin;
}

}  // namespace

c10::DeviceType Crossing::type() const { return on_cpu_ ? c10::kCPU : base().type; }

c10::Device Crossing::to_base(c10::Device device) const {
  const c10::Device checked = base_device(device);
  return on_cpu_ ? c10::Device(c10::kCPU) : checked;
}

c10::Storage Crossing::to_base(const c10::Storage& storage) {
  for (size_t i = 0; i < std::min(storages_.size(), kMaxSearched); ++i) {
    if (storages_[i].storage.is_alias_of(storage)) return storages_[i].of_base;
  }
  storages_.push_back({storage, on_cpu_ ? cpu_alias(storage) : base_storage(storage)});
  return storages_.back().of_base;
}

Tensor Crossing::to_base(const Tensor& tensor, bool is_written) {
  for (size_t i = 0; i < std::min(aliases_.size(), kMaxSearched); ++i) {
    if (!aliases_[i].tensor.is_same(tensor)) continue;
    aliases_[i].is_written |= is_written;
    return aliases_[i].of_base;
  }
  Tensor alias =
      is_sparse(tensor)
          ? with_components(tensor, to_base(tensor.device()),
                            [&](const Tensor& part) { return to_base(part, is_written); })
          : with_storage(tensor, to_base(tensor.storage()));
  aliases_.push_back({tensor, alias, is_written});
  return alias;
}

c10::Storage Crossing::to_mpsx(const c10::Storage& of_base) {
  const auto take_over = [&] { return adopt(on_cpu_ ? bring_to_base(of_base) : of_base); };
  if (of_base.unique()) return take_over();
  for (const Shared& shared : storages_) {
    if (shared.of_base.is_alias_of(of_base)) return shared.storage;
  }
  storages_.push_back({take_over(), of_base});
  return storages_.back().storage;
}

Tensor Crossing::to_mpsx(Tensor tensor) {
  if (!tensor.defined() || tensor.device().type() != type()) return tensor;
  if (tensor.use_count() > 1) {
    for (const Alias& alias : aliases_) {
      if (alias.of_base.is_same(tensor)) return alias.tensor;
    }
  }
  if (is_sparse(tensor)) {
    return with_components(tensor, mpsx_device(tensor.device()),
                           [&](const Tensor& part) { return to_mpsx(part); });
  }
  TORCH_CHECK_NOT_IMPLEMENTED(tensor.has_storage(), "mpsx has no ", tensor.layout(), " tensors");
  TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  if (tensor.use_count() > 1 || impl.autograd_meta() || impl.pyobj_slot()->load_pyobj()) {
    // The extra reference gets the storage remembered, in case this tensor comes again.
    return with_storage(tensor, to_mpsx(c10::Storage(impl.unsafe_storage())));
  }
  // A result that nothing else knows of can simply change device.
  move_to(impl, to_mpsx(impl.unsafe_storage()));
  return tensor;
}

void Crossing::write_back() {
  for (const auto& [storage, of_base] : storages_) {
    on_cpu_ ? follow_cpu_alias(storage, of_base) : refresh(storage);
  }
  for (const auto& [tensor, of_base, is_written] : aliases_) {
    if (!is_written || tensor.is_nested()) continue;
    if (is_sparse(tensor)) {
      copy_components(tensor, of_base, [&](const Tensor& part) { return to_mpsx(part); });
      continue;
    }
    TensorImpl& impl = *tensor.unsafeGetTensorImpl();
    if (on_cpu_ ? !is_cpu_alias(impl.unsafe_storage(), of_base.storage())
                : !is_over(impl.unsafe_storage(), of_base.storage())) {
      impl.set_storage_keep_dtype(to_mpsx(of_base.storage()));
    }
    if (impl.sizes() != of_base.sizes() || impl.strides() != of_base.strides() ||
        impl.storage_offset() != of_base.storage_offset()) {
      impl.set_sizes_and_strides(of_base.sizes(), of_base.strides(), of_base.storage_offset());
    }
    impl._set_conj(of_base.is_conj());
    impl._set_neg(of_base.is_neg());
  }
}

}  // namespace mpsx
