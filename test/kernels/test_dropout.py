"""Masks are the ones that the base draws from the same seed."""

import pytest
import torch
import torch.nn.functional as F
from helpers import COMMON, REALS, assert_same, mpsx, natively_if_faster
from hypothesis import given
from hypothesis import strategies as st

from torch_mpsx import _C

pytestmark = pytest.mark.skipif(_C.base_type() != "cpu", reason="a GPU has its own generator")


@given(
    st.integers(0, 700),
    st.sampled_from([128, 311, 312, 313, 1025, 50_000]),
    st.floats(0, 1),
    st.sampled_from(COMMON),
    st.booleans(),
)
def test_bernoulli_draws_the_cpus_stream_and_leaves_it_in_step(
    skipped, count, p, dtype, transposed
):
    def draw(device):
        generator = torch.Generator(device).manual_seed(skipped)
        torch.rand(skipped, device=device, generator=generator)
        mask = torch.empty(count, 2, dtype=dtype, device=device)
        mask = (mask.t() if transposed else mask).bernoulli_(p, generator=generator)
        return mask, generator.get_state()

    with natively_if_faster("bernoulli", engines=["host"]):
        mask, state = draw("mpsx")
    expected, expected_state = draw("cpu")
    assert_same(mask, expected)
    assert torch.equal(state, expected_state)


@pytest.mark.parametrize("dtype", REALS, ids=str)
@pytest.mark.parametrize("transposed", [False, True])
def test_dropout_and_its_gradient(dtype, transposed):
    def run(values):
        torch.manual_seed(3)
        result = F.dropout(values.requires_grad_(), 0.75)
        return result.detach(), torch.autograd.grad(result, values, values.detach())[0]

    values = torch.randn(70, 50).to(dtype)
    values = values.t() if transposed else values
    with natively_if_faster("native_dropout", "native_dropout_backward"):
        got = run(mpsx(values))
    for ours, expected in zip(got, run(values), strict=True):
        assert_same(ours, expected)
