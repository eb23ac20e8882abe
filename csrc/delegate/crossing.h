// Carries one call's tensors to the base and back, without copying their elements.
#pragma once

#include <ATen/core/Tensor.h>
#include <c10/util/SmallVector.h>

namespace mpsx {

class Crossing {
 public:
  // With `on_cpu`, the CPU stands in for a base with unified memory. Then new results are copied.
  explicit Crossing(bool on_cpu = false) : on_cpu_(on_cpu) {}

  c10::DeviceType type() const;
  c10::Device to_base(c10::Device device) const;

  // A base tensor over the same memory. It shares the version counter, but not autograd's history.
  at::Tensor to_base(const at::Tensor& tensor, bool is_written = false);
  c10::Storage to_base(const c10::Storage& storage);

  // The mpsx tensor that this one stands for, or else a new one that takes over its memory.
  at::Tensor to_mpsx(at::Tensor tensor);

  // Gives the written tensors whatever storage and shape their aliases now have.
  void write_back();

 private:
  struct Alias {
    at::Tensor tensor;
    at::Tensor of_base;
    bool is_written;
  };
  struct Shared {
    c10::Storage storage;
    c10::Storage of_base;
  };

  c10::Storage to_mpsx(const c10::Storage& of_base);

  const bool on_cpu_;
  c10::SmallVector<Alias, 4> aliases_;
  c10::SmallVector<Shared, 4> storages_;
};

}  // namespace mpsx
