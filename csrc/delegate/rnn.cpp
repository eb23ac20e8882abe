// torch's recurrent networks look at the device to choose between oneDNN, cuDNN, MPS and a loop of
// CUDA-only fused cells. This makes the base's choice instead, and calls its kernel on mpsx
// tensors.
#include <ATen/Context.h>
#include <ATen/TensorOperators.h>
#include <ATen/TensorSubclassLikeUtils.h>
#include <ATen/ops/_cudnn_rnn.h>
#include <ATen/ops/_cudnn_rnn_flatten_weight.h>
#include <ATen/ops/_lstm_mps.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/dropout.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/mkldnn_rnn_layer.h>
#include <ATen/ops/stack.h>

#include "csrc/delegate/base.h"
#include "csrc/delegate/delegate.h"
#include "csrc/delegate/overrides.h"

namespace mpsx {
namespace {

using at::Tensor;
using at::TensorList;
using Tensors = std::vector<Tensor>;
using Bias = std::optional<Tensor>;

// Numbered as by cuDNN and oneDNN.
enum Mode { kRelu, kTanh, kLstm, kGru };

Tensor biased(const Tensor& gates, const Bias& bias) {
  return bias && bias->defined() ? gates + *bias : gates;
}

// The fused cells as plain operators. Autograd differentiates those, so there is no workspace.
std::tuple<Tensor, Tensor, Tensor> lstm_cell(const Tensor& input_gates, const Tensor& hidden_gates,
                                             const Tensor& cell, const Bias& input_bias,
                                             const Bias& hidden_bias) {
  const auto gates =
      (biased(hidden_gates, hidden_bias) + biased(input_gates, input_bias)).chunk(4, 1);
  const Tensor next = gates[1].sigmoid() * cell + gates[0].sigmoid() * gates[2].tanh();
  return {gates[3].sigmoid() * next.tanh(), next, {}};
}

std::tuple<Tensor, Tensor> gru_cell(const Tensor& input_gates, const Tensor& hidden_gates,
                                    const Tensor& hidden, const Bias& input_bias,
                                    const Bias& hidden_bias) {
  const auto from_input = biased(input_gates, input_bias).chunk(3, 1);
  const auto from_hidden = biased(hidden_gates, hidden_bias).chunk(3, 1);
  const Tensor reset = (from_hidden[0] + from_input[0]).sigmoid();
  const Tensor update = (from_hidden[1] + from_input[1]).sigmoid();
  const Tensor fresh = (from_input[2] + from_hidden[2] * reset).tanh();
  return {(hidden - fresh) * update + fresh, {}};
}

// What a network, a layer or one direction of a layer takes and gives. Time is the first dimension.
struct State {
  Tensor sequence;
  Tensors hidden;  // h, and for an LSTM also c.
};

struct Network {
  Mode mode;
  bool has_biases, train, bidirectional;
  std::vector<int64_t> batch_sizes;  // Of a packed sequence.

  int64_t directions() const { return bidirectional ? 2 : 1; }
  int64_t weights_per_direction() const { return has_biases ? 4 : 2; }
};

using Layer = State (*)(const Network&, const State&, TensorList weights);
using Direction = State (*)(const Network&, const State&, TensorList weights, bool reverse);

template <typename F>
Tensors map(const Tensors& tensors, F f) {
  Tensors results;
  for (const Tensor& tensor : tensors) results.push_back(f(tensor));
  return results;
}

State loop_of_cells(const Network& net, const State& in, TensorList weights, bool reverse) {
  const auto project = [&](const Tensor& x, int which) {
    return at::linear(x, weights[which], net.has_biases ? Bias(weights[which + 2]) : Bias());
  };
  // One large matrix product for all steps, as on the CPU.
  const Tensor gates = project(in.sequence, 0);
  const bool is_packed = !net.batch_sizes.empty();
  Tensors steps = is_packed ? gates.split_with_sizes(net.batch_sizes) : gates.unbind(0);
  Tensors hidden = in.hidden;
  for (size_t i = 0; i < steps.size(); ++i) {
    Tensor& step = steps[reverse ? steps.size() - 1 - i : i];
    const int64_t active = step.size(0);
    const bool is_full = active == hidden[0].size(0);
    Tensors next = is_full ? hidden : map(hidden, [&](auto& x) { return x.narrow(0, 0, active); });
    const Tensor recurrent = project(next[0], 1);
    if (net.mode == kLstm) {
      std::tie(next[0], next[1], std::ignore) = lstm_cell(step, recurrent, next[1], {}, {});
    } else if (net.mode == kGru) {
      next[0] = std::get<0>(gru_cell(step, recurrent, next[0], {}, {}));
    } else {
      next[0] = net.mode == kTanh ? (recurrent + step).tanh() : (recurrent + step).relu();
    }
    step = next[0];
    for (size_t k = 0; k < next.size(); ++k) {
      hidden[k] = is_full ? next[k] : at::cat({next[k], hidden[k].slice(0, active)});
    }
  }
  return {is_packed ? at::cat(steps) : at::stack(steps), hidden};
}

State onednn_lstm(const Network& net, const State& in, TensorList weights, bool reverse) {
  const auto bias = [&](int which) {
    return net.has_biases ? weights[which + 2] : weights[which].new_zeros(weights[which].sizes());
  };
  const auto [sequence, h, c, workspace] = at::mkldnn_rnn_layer(
      in.sequence.contiguous(), weights[0], weights[1], bias(0), bias(1), in.hidden[0].contiguous(),
      in.hidden[1].contiguous(), reverse, {}, kLstm, in.hidden[0].size(1), 1, net.has_biases,
      net.bidirectional, false, net.train);
  return {sequence, {h, c}};
}

template <Direction Run>
State each_direction(const Network& net, const State& in, TensorList weights) {
  const int64_t count = net.weights_per_direction();
  const auto run = [&](int64_t d) {
    const State start = {in.sequence, map(in.hidden, [&](auto& x) { return x[d]; })};
    return Run(net, start, weights.slice(d * count, count), d == 1);
  };
  State out = run(0);
  if (!net.bidirectional) {
    return {out.sequence, map(out.hidden, [](auto& x) { return x.unsqueeze(0); })};
  }
  const State back = run(1);
  for (size_t k = 0; k < out.hidden.size(); ++k) {
    out.hidden[k] = at::stack({out.hidden[k], back.hidden[k]});
  }
  return {at::cat({out.sequence, back.sequence}, -1), out.hidden};
}

State cudnn_layer(const Network& net, const State& in, TensorList weights) {
  const int64_t size = in.hidden[0].size(2), count = net.weights_per_direction();
  // Flattening points its arguments into the new buffer, which here moves only their aliases.
  // That counts as a write, so they get version counters of their own.
  const Tensor flat = at::_cudnn_rnn_flatten_weight(
      map(weights.vec(), [](auto& x) { return x.variable_data(); }), count, in.sequence.size(-1),
      net.mode, size, 0, 1, false, net.bidirectional);
  const Tensors start = map(in.hidden, [](auto& x) { return x.contiguous(); });
  // cuDNN has a backward only in training mode, which without dropout computes the same.
  const auto [sequence, h, c, reserve, buffer] =
      at::_cudnn_rnn(in.sequence, weights, count, flat, start[0],
                     net.mode == kLstm ? Bias(start[1]) : Bias(), net.mode, size, 0, 1, false, 0,
                     c10::GradMode::is_enabled(), net.bidirectional, net.batch_sizes, std::nullopt);
  return {sequence, net.mode == kLstm ? Tensors{h, c} : Tensors{h}};
}

State mps_lstm(const Network& net, const State& in, TensorList weights) {
  const auto out = at::_lstm_mps(in.sequence, in.hidden, weights, net.has_biases, 1, 0, net.train,
                                 net.bidirectional, false);
  return {std::get<0>(out), {std::get<1>(out), std::get<2>(out)}};
}

Layer fastest_layer(const Network& net, at::ScalarType dtype) {
  const at::Context& context = at::globalContext();
  const bool is_plain_lstm = net.mode == kLstm && net.batch_sizes.empty();
  if (base().type == c10::kCUDA) {
    const bool has_dtype = dtype == at::kFloat || dtype == at::kHalf || dtype == at::kDouble;
    if (has_dtype && context.userEnabledCuDNN() && at::Context::hasCuDNN()) return cudnn_layer;
  } else if (base().type == c10::kMPS) {
    if (is_plain_lstm && dtype != at::kDouble && at::isFloatingType(dtype)) return mps_lstm;
  } else if (is_plain_lstm && dtype == at::kFloat && at::hasMKLDNN() &&
             context.userEnabledMkldnn()) {
    return each_direction<onednn_lstm>;
  }
  return each_direction<loop_of_cells>;
}

State run_layers(const Network& net, State state, TensorList weights, int64_t layers,
                 double dropout) {
  const Layer run = fastest_layer(net, state.sequence.scalar_type());
  const int64_t directions = net.directions(), count = directions * net.weights_per_direction();
  std::vector<Tensors> ends(state.hidden.size());
  for (int64_t i = 0; i < layers; ++i) {
    if (i > 0 && dropout != 0) state.sequence = at::dropout(state.sequence, dropout, net.train);
    const auto own = [&](const Tensor& x) { return x.narrow(0, i * directions, directions); };
    const State out =
        run(net, {state.sequence, map(state.hidden, own)}, weights.slice(i * count, count));
    state.sequence = out.sequence;
    for (size_t k = 0; k < ends.size(); ++k) ends[k].push_back(out.hidden[k]);
  }
  for (size_t k = 0; k < ends.size(); ++k) state.hidden[k] = at::cat(ends[k]);
  return state;
}

// Serves the overloads for padded and for packed sequences.
template <Mode M>
void recurrent(const c10::OperatorHandle& op, c10::Stack* stack) {
  const size_t first = stack->size() - op.schema().arguments().size();
  const auto get = [&](const char* name) -> const c10::IValue& {
    return (*stack)[first + *op.schema().argumentIndexWithName(name)];
  };
  const bool is_packed = op.schema().overload_name() == "data";
  State state = {(*stack)[first].toTensor(),
                 M == kLstm ? get("hx").toTensorVector() : Tensors{get("hx").toTensor()}};
  const Tensors weights = get("params").toTensorVector();
  const int64_t layers = get("num_layers").toInt();
  Network net = {M, get("has_biases").toBool(), get("train").toBool(),
                 get("bidirectional").toBool()};

  // Projections, autocast's mixed dtypes, tracing and bad arguments are left to torch.
  bool is_usual =
      state.hidden.size() == (M == kLstm ? 2 : 1) &&
      int64_t(weights.size()) == layers * net.directions() * net.weights_per_direction();
  bool needs_grad = false;
  for (const TensorList group : {TensorList(state.sequence), {state.hidden}, {weights}}) {
    for (const Tensor& x : group) {
      is_usual = is_usual && !at::isTensorSubclassLike(x) && !x._fw_grad(0).defined() &&
                 x.numel() > 0 && x.options().type_equal(state.sequence.options());
      needs_grad |= x.requires_grad() && c10::GradMode::is_enabled();
    }
  }
  if (!is_usual || state.hidden.front().sizes() != state.hidden.back().sizes()) {
    return op.callBoxedForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd, *stack);
  }
  if (!needs_grad && base().type == c10::kCPU) return delegate(op, {}, stack);

  if (is_packed) {
    const Tensor sizes = get("batch_sizes").toTensor().contiguous();
    TORCH_CHECK(sizes.is_cpu(), "batch_sizes must be on the CPU, but it is on ", sizes.device());
    const int64_t* data = sizes.const_data_ptr<int64_t>();
    net.batch_sizes.assign(data, data + sizes.numel());
  }
  const bool batch_first = !is_packed && get("batch_first").toBool();
  if (batch_first) state.sequence = state.sequence.transpose(0, 1);
  state = run_layers(net, state, weights, layers, get("dropout").toDouble());
  stack->resize(first);
  stack->emplace_back(batch_first ? state.sequence.transpose(0, 1) : state.sequence);
  stack->insert(stack->end(), state.hidden.begin(), state.hidden.end());
}

}  // namespace

void register_rnn() {
  for (const char* overload : {"input", "data"}) {
    override_composite({"aten::rnn_relu", overload}, boxed<recurrent<kRelu>>);
    override_composite({"aten::rnn_tanh", overload}, boxed<recurrent<kTanh>>);
    override_composite({"aten::lstm", overload}, boxed<recurrent<kLstm>>);
    override_composite({"aten::gru", overload}, boxed<recurrent<kGru>>);
  }
  if (base().type == c10::kCUDA) return;
  override_composite({"aten::_thnn_fused_lstm_cell", ""}, unboxed<lstm_cell>);
  override_composite({"aten::_thnn_fused_gru_cell", ""}, unboxed<gru_cell>);
}

}  // namespace mpsx
