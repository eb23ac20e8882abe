#include "csrc/delegate/delegate.h"

#include <torch/library.h>

#include <algorithm>
#include <string_view>

#include "csrc/delegate/base.h"
#include "csrc/delegate/crossing.h"
#include "csrc/delegate/overrides.h"
#include "csrc/delegate/unified.h"
#include "csrc/runtime/engine.h"
#include "csrc/runtime/generator.h"
#include "csrc/runtime/guard.h"
#include "csrc/runtime/routes.h"

namespace mpsx {
namespace {

using at::Tensor;
using c10::DispatchKey;
using c10::IValue;

// In the dispatcher's order of priority.
constexpr DispatchKey kLayouts[] = {DispatchKey::NestedTensor, DispatchKey::SparseCsr,
                                    DispatchKey::Sparse, DispatchKey::Quantized,
                                    DispatchKey::Dense};

// Composites that look at the device inside, and would take a wrong or slow turn for mpsx.
constexpr std::string_view kDeviceBoundComposites[] = {
    "aten::copy_",          "aten::convolution", "aten::_convolution", "aten::convolution_backward",
    "aten::conj_physical_", "aten::addr_",       "aten::mode"};

// MPS's own kernel for the first only makes the same view, and for the second has no gradient.
constexpr std::string_view kBetterAsComposites[] = {"aten::permute", "aten::_fused_rms_norm"};

// Arguments that may stay on the CPU, as they may with CUDA. An empty name matches any.
constexpr std::pair<std::string_view, std::string_view> kCpuArguments[] = {
    {"", "batch_sizes"},
    {"aten::copy_", ""},
    {"aten::_to_copy", ""},
    {"aten::empty_quantized", "qtensor"},
    {"aten::copy_sparse_to_sparse_", ""},
    {"aten::resize_as_sparse_", "the_template"},
    {"aten::is_same_size", ""},
    {"aten::index", "indices"},
    {"aten::_index_put_impl_", "indices"},
    {"aten::_ctc_loss", "targets"},
    {"aten::_ctc_loss", "input_lengths"},
    {"aten::_ctc_loss", "target_lengths"},
    {"aten::_ctc_loss_backward", "targets"},
    {"aten::_ctc_loss_backward", "input_lengths"},
    {"aten::_ctc_loss_backward", "target_lengths"},
    {"aten::_nested_from_padded", "cpu_nested_shape_example"},
    {"aten::_nested_view_from_buffer", "nested_size"},
    {"aten::_nested_view_from_buffer", "nested_strides"},
    {"aten::_nested_view_from_buffer", "offsets"},
};

// A nested tensor's shape is on the CPU whatever its device.
constexpr std::string_view kCpuResults[] = {"aten::_nested_tensor_size",
                                            "aten::_nested_tensor_strides",
                                            "aten::_nested_tensor_storage_offsets"};

template <size_t N>
bool is_listed(const std::string_view (&names)[N], std::string_view name) {
  return std::find(names, names + N, name) != names + N;
}

DispatchKey key_for(DispatchKey layout, c10::DeviceType type) {
  return c10::toRuntimePerBackendFunctionalityKey(layout, backend_of(type));
}

class Call {
 public:
  Call(const c10::FunctionSchema& schema, bool on_cpu)
      : schema_(schema), on_cpu_(on_cpu), crossing_(on_cpu) {}

  c10::DeviceType type() const { return crossing_.type(); }

  void send(IValue& value, const c10::Argument& argument) {
    if (value.isTensor()) {
      const Tensor& tensor = value.toTensor();
      if (!tensor.defined()) return;
      const bool is_written = argument.alias_info() && argument.alias_info()->isWrite();
      if (!tensor.is_privateuseone()) return check_foreign(tensor, argument, is_written);
      Tensor alias = crossing_.to_base(tensor, is_written);
      // Some kernels compute what their backward needs only if an input requires grad.
      if (tensor.requires_grad() && !tensor.is_inference()) alias.set_requires_grad(true);
      value = std::move(alias);
    } else if (value.isList()) {
      map_tensors(value, [&](IValue& element) { send(element, argument); });
    } else if (value.isDevice()) {
      const c10::Device device = value.toDevice();
      leaves_mpsx_ = device.type() != kMpsx;
      if (!leaves_mpsx_) value = crossing_.to_base(device);
    } else if (value.isGenerator()) {
      value = base_generator(value.toGenerator());
      if (on_cpu_) value = cpu_generator(value.toGenerator());
    } else if (on_cpu_ && value.isNone() && argument.name() == "generator") {
      value = cpu_generator(base().hooks.getDefaultGenerator());
    } else if (value.isStorage()) {
      const c10::Storage storage = value.toStorage();
      TORCH_CHECK(storage.device_type() == kMpsx, schema_.name(),
                  ": expected an mpsx storage, but it is on ", storage.device());
      value = crossing_.to_base(storage);
    }
  }

  void receive(IValue& value) {
    if (value.isTensor()) {
      // A written argument comes back as itself; it may be another device's, as in `copy_`.
      const auto is_it = [&](const Tensor& foreign) { return foreign.is_same(value.toTensor()); };
      if (leaves_mpsx_ || std::any_of(written_foreign_.begin(), written_foreign_.end(), is_it))
        return;
      value = crossing_.to_mpsx(std::move(value).toTensor());
    } else if (value.isList()) {
      map_tensors(value, [&](IValue& element) { receive(element); });
    }
  }

  void write_back() { crossing_.write_back(); }

 private:
  // Lists are shared with the caller, so this makes a new one.
  template <typename F>
  static void map_tensors(IValue& list, F f) {
    const c10::ArrayRef<IValue> elements = list.toListRef();
    if (elements.empty()) return;
    if (!elements[0].isTensor() && !elements[0].isNone() && !elements[0].isList()) return;
    c10::impl::GenericList mapped(list.toList().elementType());
    mapped.reserve(elements.size());
    for (IValue element : elements) {
      f(element);
      mapped.push_back(std::move(element));
    }
    list = std::move(mapped);
  }

  // The base would take its own tensors for ours, so refuse here what CUDA would refuse.
  void check_foreign(const Tensor& tensor, const c10::Argument& argument, bool is_written) {
    if (tensor.is_cpu() && !is_written && !tensor.is_nested() && tensor.dim() == 0) return;
    const auto allows = [&](const auto& entry) {
      return (entry.first.empty() || entry.first == schema_.name()) &&
             (entry.second.empty() || entry.second == argument.name());
    };
    TORCH_CHECK(std::any_of(std::begin(kCpuArguments), std::end(kCpuArguments), allows),
                "Expected all tensors to be on the same device, but found at least two devices, "
                "mpsx and ",
                tensor.device(), "! (when checking argument ", argument.name(), " of ",
                schema_.name(), ")");
    if (is_written) written_foreign_.push_back(tensor);
  }

  const c10::FunctionSchema& schema_;
  const bool on_cpu_;
  Crossing crossing_;
  c10::SmallVector<Tensor, 1> written_foreign_;
  bool leaves_mpsx_ = false;
};

}  // namespace

void delegate(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack) {
  const c10::FunctionSchema& schema = op.schema();
  const auto& arguments = schema.arguments();
  const size_t first = stack->size() - arguments.size();
  const DispatchKey layout = *std::find_if(std::begin(kLayouts), std::end(kLayouts) - 1,
                                           [&](DispatchKey key) { return keys.has(key); });
  const UnifiedMemory* unified = base().unified;
  const bool on_cpu =
      unified && needs_cpu(op, key_for(layout, base().type), key_for(layout, c10::kCPU),
                           torch::jit::last(*stack, arguments.size()));
  RouteLog::record(Route::Delegated, schema.name(), schema.overload_name());
  if (on_cpu) RouteLog::record(Route::OnCpu, schema.name(), schema.overload_name());
  if (unified) on_cpu ? unified->wait() : unified->watch();

  Call call(schema, on_cpu);
  for (size_t i = 0; i < arguments.size(); ++i) call.send((*stack)[first + i], arguments[i]);

  try {
    const BaseScope scope;
    // Autograd must never record an alias, and the base's autocast is not meant for mpsx tensors.
    const c10::impl::ExcludeDispatchKeyGuard below(c10::autograd_dispatch_keyset |
                                                   c10::autocast_dispatch_keyset);
    op.redispatchBoxed(c10::DispatchKeySet(key_for(layout, call.type())), stack);
  } catch (...) {
    call.write_back();
    throw;
  }
  call.write_back();
  raise_late_fault();
  if (layout == DispatchKey::NestedTensor && is_listed(kCpuResults, schema.name())) return;
  for (size_t i = first; i < stack->size(); ++i) call.receive((*stack)[i]);
}

void register_delegate() {
  register_attention();
  register_batch_norm();
  register_collectives();
  register_rnn();
  auto& dispatcher = c10::Dispatcher::singleton();
  // Registrations last as long as their handles, which is for ever.
  auto& handles = *new std::vector<c10::RegistrationHandleRAII>;
  const auto kernel = c10::KernelFunction::makeFromBoxedFunction<&delegate>();
  for (const DispatchKey layout : kLayouts) {
    handles.push_back(dispatcher.registerFallback(key_for(layout, kMpsx), kernel, "mpsx"));
  }
  // A fallback never sees an operator that has a composite kernel, even if the base has its own.
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const c10::OperatorHandle op = *dispatcher.findOp(name);
    const auto has = [&](DispatchKey key) { return op.hasKernelForDispatchKey(key); };
    if (!has(DispatchKey::CompositeImplicitAutograd) &&
        !has(DispatchKey::CompositeExplicitAutograd) &&
        !has(DispatchKey::CompositeExplicitAutogradNonFunctional)) {
      continue;
    }
    if (base().type == c10::kMPS && is_listed(kBetterAsComposites, name.name)) continue;
    const bool is_device_bound = is_listed(kDeviceBoundComposites, name.name) &&
                                 !has(DispatchKey::CompositeImplicitAutograd);
    for (const DispatchKey layout : kLayouts) {
      const bool is_strided = layout == DispatchKey::Dense || layout == DispatchKey::Quantized;
      // For a sparse or nested tensor, the composite often only raises.
      const bool cpu_serves = base().unified && !is_strided && has(key_for(layout, c10::kCPU));
      const bool wanted =
          has(key_for(layout, base().type)) || cpu_serves || (is_device_bound && is_strided);
      if (!wanted || has(key_for(layout, kMpsx))) continue;
      handles.push_back(dispatcher.registerImpl(name, key_for(layout, kMpsx), kernel, std::nullopt,
                                                nullptr, "mpsx"));
      if (base().unified && layout == DispatchKey::Dense &&
          has(DispatchKey::CompositeImplicitAutograd)) {
        decompose_for_cpu(op);
      }
    }
  }
}

}  // namespace mpsx
