"""The reductions that share the sum's and argmin's loops."""

import math

import pytest
import torch
from helpers import (
    COMMON,
    REALS,
    assert_same,
    examples,
    laid_out,
    mpsx,
    natively_if_faster,
    shapes,
    small_integers,
)
from hypothesis import given
from hypothesis import strategies as st

NUMBERS = COMMON[1:]
TRUTHS = [dtype for dtype in COMMON if dtype != torch.uint8]
SHAPES = shapes(min_dims=1, empty=False)


@st.composite
def problems(draw, dtypes):
    """Values that are mostly alike, so that one element decides, and the dimensions to reduce."""
    shape, dtype = draw(SHAPES), draw(st.sampled_from(dtypes))
    values = small_integers(shape, dtype)
    odd = (
        small_integers(shape, torch.int64, seed=1, low=0, high=draw(st.sampled_from([1, 9, 9000])))
        == 0
    )
    values = values.masked_fill(~odd, draw(st.sampled_from([0, 1])))
    if dtype in REALS and draw(st.booleans()):
        values[values == 3] = math.nan
    dims = draw(st.lists(st.integers(0, len(shape) - 1), min_size=1, unique=True))
    return draw(laid_out(values)), dims


@examples(300)
@given(st.data(), st.sampled_from(["amin", "amax", "any", "all", "count_nonzero"]), st.booleans())
def test_exact_reductions(data, name, is_flat):
    values, dims = data.draw(
        problems({"any": TRUTHS, "all": TRUTHS, "count_nonzero": COMMON}.get(name, NUMBERS))
    )
    dims = [] if is_flat else [dims]
    with natively_if_faster(name):
        got = getattr(torch, name)(mpsx(values), *dims)
    assert_same(got, getattr(torch, name)(values, *dims))


@given(problems(NUMBERS), st.sampled_from(["min", "max"]), st.booleans())
def test_extremes_with_indices(problem, name, keepdim):
    values, (dim, *_) = problem
    call = getattr(torch, name)
    with natively_if_faster(name):
        got = [*call(mpsx(values), dim, keepdim), call(mpsx(values))]
    for ours, expected in zip(got, [*call(values, dim, keepdim), call(values)], strict=True):
        assert_same(ours, expected)


@examples(200)
@given(problems(REALS), st.sampled_from(["mean", "var", "std"]), st.booleans())
def test_moments(problem, name, keepdim):
    values, dims = problem
    is_single = math.prod(values.shape[d] for d in dims) == 1
    options = {"keepdim": keepdim} | ({"correction": 0} if is_single and name != "mean" else {})
    with natively_if_faster(name):
        got = getattr(torch, name)(mpsx(values), dims, **options)
    expected = getattr(torch, name)(values.double(), dims, **options).to(values.dtype)
    info = torch.finfo(values.dtype)
    assert_same(got, expected, rtol=max(info.eps, 1e-11), atol=info.tiny * info.eps)


@pytest.mark.parametrize("dim", [0, 1])
def test_a_variance_far_from_zero(dim):
    values = torch.randn(700, 900, generator=torch.Generator().manual_seed(0)) + 1e6
    with natively_if_faster("var"):
        assert_same(mpsx(values).var(dim), values.double().var(dim).float(), rtol=2e-7, atol=0)
        assert mpsx([1e200] * 99, dtype=torch.float64).var().item() == 0


def test_a_half_mean_does_not_overflow_in_its_sum():
    with natively_if_faster("mean"):
        assert torch.full((1000,), 60000, dtype=torch.half, device="mpsx").mean().item() == 60000


def test_no_degrees_of_freedom_warns_as_on_the_cpu():
    with pytest.warns(UserWarning, match="degrees of freedom"):
        assert mpsx([1.0]).var().isnan().item()
