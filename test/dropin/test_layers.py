"""Layers whose kernel torch chooses by device get the base's fast one."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence
from training import assert_alike, with_gradients

from torch_mpsx import _C

ON_CPU_BASE = _C.base_type() == "cpu"


def ran(seen, word):
    return any(word in name for name in seen.delegated)


@pytest.mark.parametrize("variant", ["plain", "causal", "mask", "grouped", "learned mask"])
def test_attention(variant):
    def work(query, key, value, mask):
        leaves = [x.requires_grad_() for x in (query, key, value)]
        options = {
            "causal": {"is_causal": True},
            "mask": {"attn_mask": mask > -1},
            "learned mask": {"attn_mask": mask},
            "grouped": {"enable_gqa": True},
        }.get(variant, {})
        if variant == "learned mask":
            leaves.append(mask.requires_grad_())
        return with_gradients(F.scaled_dot_product_attention(query, key, value, **options), *leaves)

    heads = 2 if variant == "grouped" else 4
    inputs = [torch.randn(2, count, 9, 8) for count in (4, heads, heads)]
    seen = assert_alike(work, *inputs, torch.randn(9, 9))
    if ON_CPU_BASE:
        assert ran(seen, "flash_attention_for_cpu_backward") == (variant != "learned mask")


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_convolution_and_batch_norm(layout):
    def work(model, images):
        images = images.contiguous(memory_format=layout).requires_grad_()
        # Twice, as a siamese network does: the second call updates the first's statistics.
        results = model(images), model(images * 2)
        assert results[0].is_contiguous(memory_format=layout)
        return with_gradients(results, model, images), list(model.buffers()), model.eval()(images)

    model = nn.Sequential(
        nn.Conv2d(3, 8, 3, bias=False), nn.BatchNorm2d(8), nn.ConvTranspose2d(8, 4, 2, groups=2)
    )
    seen = assert_alike(work, model, torch.randn(4, 3, 9, 9), atol=1e-3)
    assert seen.delegated["aten::convolution_backward"] == 4
    assert seen.delegated["aten::_batch_norm_with_update"] == 2


@settings(max_examples=60)
@given(
    kind=st.sampled_from(["LSTM", "GRU", "tanh", "relu", "projected"]),
    options=st.fixed_dictionaries(
        {name: st.booleans() for name in ("bias", "batch_first", "bidirectional")}
        | {"num_layers": st.integers(1, 3), "dtype": st.sampled_from([torch.float, torch.double])}
    ),
    lengths=st.none() | st.lists(st.integers(1, 4), min_size=4, max_size=4),
    needs_grad=st.booleans(),
)
@pytest.mark.filterwarnings("ignore:LSTM with projections")
def test_recurrent_networks(kind, options, lengths, needs_grad):
    def work(network, steps, start):
        given = steps.requires_grad_(needs_grad)
        if lengths:
            given = pack_padded_sequence(steps, lengths, options["batch_first"], False)
        state = {"LSTM": (start, start * 2), "projected": (start[..., :2], start)}.get(kind, start)
        with torch.set_grad_enabled(needs_grad):
            sequence, end = network(given, state)
        results = sequence.data if lengths and not needs_grad else sequence, end
        if not needs_grad:
            return results
        return with_gradients((sequence[0] if lengths else sequence, end), network, steps)

    torch.manual_seed(1)
    if kind in ("tanh", "relu"):
        network = nn.RNN(3, 5, nonlinearity=kind, **options)
    else:
        sizes = {"proj_size": 2} if kind == "projected" else {}
        network = (nn.GRU if kind == "GRU" else nn.LSTM)(3, 5, **options, **sizes)
    states = options["num_layers"] * (1 + options["bidirectional"])
    tensors = (torch.randn(shape, dtype=options["dtype"]) for shape in [(4, 4, 3), (states, 4, 5)])
    assert_alike(work, network, *tensors)


@pytest.mark.skipif(not ON_CPU_BASE, reason="a GPU draws other numbers")
@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_recurrent_networks_with_dropout(kind):
    seen = assert_alike(
        lambda network, steps: with_gradients(network(steps), network),
        kind(3, 5, num_layers=2, dropout=0.5),
        torch.randn(6, 2, 3),
    )
    uses_onednn = kind is nn.LSTM and torch.backends.mkldnn.is_available()
    assert seen.delegated["aten::mkldnn_rnn_layer_backward"] == 2 * uses_onednn


@pytest.mark.parametrize("kind", [nn.LSTMCell, nn.GRUCell])
def test_cells(kind):
    assert_alike(
        lambda cell, x: with_gradients(cell(x, cell(x)), cell), kind(3, 5), torch.randn(2, 3)
    )


def test_a_recurrent_network_refuses_input_on_another_device():
    with pytest.raises(RuntimeError, match="same device"):
        nn.LSTM(3, 5).mpsx()(torch.randn(2, 1, 3))


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
@pytest.mark.parametrize("padded", [False, True])
def test_transformer_encoder_takes_its_fast_path(padded):
    def work(encoder, tokens, mask):
        with torch.inference_mode():
            return encoder.eval()(tokens, src_key_padding_mask=mask if padded else None)

    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(16, 2, 32, batch_first=True), 2)
    mask = torch.arange(5) >= torch.tensor([[5], [3], [1]])
    seen = assert_alike(work, encoder, torch.randn(3, 5, 16), mask)
    assert seen.delegated["aten::_transformer_encoder_layer_fwd"] == 2
    assert ran(seen, "_nested_tensor_from_mask") == padded
