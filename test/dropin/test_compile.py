"""torch.compile with its default backend."""

import pytest
import torch
import torch.nn.functional as F
from helpers import assert_same, mpsx
from torch import nn
from torch.utils.checkpoint import checkpoint
from training import assert_alike, with_gradients

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::DeprecationWarning")]


def compiled_on_mpsx(function, like, **options):
    return torch.compile(function, fullgraph=True, **options) if like.is_mpsx else function


def test_arithmetic_is_fused_and_sizes_may_change():
    function = torch.compile(lambda x, y: ((x * y + 1).sin() / 2).sum(1), fullgraph=True)
    for rows in (3, 5, 9):
        x, y = torch.randn(rows, 40), torch.randn(40)
        inputs = mpsx(x), mpsx(y)
        function(*inputs)
        with torch.mpsx.routes() as seen:
            got = function(*inputs)
        assert not seen.native + seen.delegated
        assert_same(got, ((x * y + 1).sin() / 2).sum(1), rtol=1e-5, atol=1e-5)


def test_a_model_trains():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.norm = nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4)
            self.bag = nn.EmbeddingBag(5, 4)

        def forward(self, images, rows):
            x = self.norm(self.conv(images)).relu()
            x = F.scaled_dot_product_attention(x, x, x, is_causal=True)
            return x * torch.tensor([1.0, 2, 3, 4], device=x.device), self.bag(rows)

    def work(model, images, rows):
        results = compiled_on_mpsx(model, images)(images, rows)
        return with_gradients(results, model), list(model.buffers())

    assert_alike(work, Model(), torch.randn(3, 2, 6, 6), torch.tensor([[0, 4], [1, 1]]), atol=1e-3)


def test_our_right_values_are_kept():
    @torch.compile(fullgraph=True)
    def function(half, big, smallest, complex_values):
        return (
            half // half.new_full((1,), 3),
            big % 1e-3,
            torch.div(smallest, -1, rounding_mode="trunc"),
            7 // smallest.sign(),
            complex_values.nansum(),
        )

    inputs = [
        mpsx([2158], dtype=torch.half),
        torch.full((64,), 1e38, device="mpsx"),
        mpsx([-(2**31)], dtype=torch.int32),
        mpsx([1 + 2j, float("nan")]),
    ]
    floor, remainder, quotient, reflected, total = function(*inputs)
    assert (floor.item(), quotient.item(), reflected.item()) == (719, -(2**31), -7)
    assert total.item() == 1 + 2j
    assert_same(remainder, (inputs[1] % 1e-3).cpu())
    assert remainder.isfinite().all()


def test_segments_keep_their_gradient_and_their_bounds_check():
    @torch.compile(fullgraph=True, dynamic=True)
    def function(data, offsets):
        return torch.segment_reduce(data * 2, "max", offsets=offsets) * -4

    data = mpsx([1.0, 1.0, 0.0], requires_grad=True)
    function(data, mpsx([0, 2, 3])).sum().backward()
    assert data.grad.tolist() == [-4, -4, -8]
    with pytest.raises(RuntimeError, match="offsets"):
        function(data, mpsx([0, 2, 99])).cpu()


def test_mutation_views_and_two_devices_in_one_graph():
    @torch.compile(fullgraph=True)
    def function(ours, cpu):
        ours.add_(cpu.to("mpsx"))
        doubled = ours * 2
        return ours[1:], doubled, doubled[:1], doubled.cpu(), cpu + 1

    values = mpsx([1.0, 2.0])
    results = function(values, torch.ones(2))
    assert [x.device.type for x in results] == ["mpsx", "mpsx", "mpsx", "cpu", "cpu"]
    results[0].zero_()
    results[2].zero_()
    assert [x.tolist() for x in (values, *results[1:])] == [[2, 0], [0, 6], [0], [4, 6], [2, 2]]


def test_autocast_and_checkpointed_dropout():
    @torch.compile(fullgraph=True)
    def function(x, weight):
        with torch.autocast("mpsx", torch.bfloat16):
            return checkpoint(lambda x: F.dropout(x @ weight), x, use_reentrant=False)

    ones = torch.ones(64, 4, device="mpsx", requires_grad=True)
    result = function(ones, torch.eye(4, device="mpsx"))
    result.sum().backward()
    assert result.dtype == torch.bfloat16
    assert result.unique().tolist() == [0, 2]
    assert_same(ones.grad, result.detach().float().cpu())
    assert not torch.is_autocast_enabled("mpsx")


def test_code_from_the_cache_runs_on_aliases_too():
    for _ in range(2):
        torch.compiler.reset()
        leaf = mpsx([7.0, 9.0], requires_grad=True)
        result = torch.compile(lambda x: (x * x) % 5)(leaf)
        result.sum().backward()
        assert_same(torch.stack([result.detach(), leaf.grad]), torch.tensor([[4.0, 1], [14, 18]]))
