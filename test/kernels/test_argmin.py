import math

import pytest
import torch
from helpers import INTEGERS, REALS, assert_same, laid_out, mpsx, natively, shapes, small_integers
from hypothesis import given
from hypothesis import strategies as st

both = pytest.mark.parametrize("name", ["argmin", "argmax"])


@both
@given(st.data(), shapes(empty=False), st.sampled_from(INTEGERS + REALS), st.sampled_from([2, 120]))
def test_any_layout(name, data, shape, dtype, spread):
    values = small_integers(shape, dtype, low=-spread, high=spread)
    if dtype in REALS and data.draw(st.booleans()):
        values[values == 1] = math.nan
    values = data.draw(laid_out(values))
    dim = data.draw(st.none() | st.integers(-max(len(shape), 1), max(len(shape) - 1, 0)))
    keepdim = data.draw(st.booleans())
    expected = getattr(torch, name)(values.contiguous(), dim, keepdim)
    out = data.draw(st.none() | laid_out(torch.ones_like(expected), may_expand=False).map(mpsx))
    with natively(name):
        got = getattr(torch, name)(mpsx(values), dim, keepdim, out=out)
    assert_same(got, expected)


@both
@given(st.data(), shapes(1, empty=False), st.sampled_from([torch.float32, torch.int64]))
def test_distinct_values_put_the_answer_anywhere(name, data, shape, dtype):
    values = torch.randperm(math.prod(shape), generator=torch.Generator().manual_seed(0))
    values = data.draw(laid_out(values.reshape(shape).to(dtype)))
    dim = data.draw(st.none() | st.integers(0, len(shape) - 1))
    with natively(name):
        assert_same(getattr(mpsx(values), name)(dim), getattr(values.contiguous(), name)(dim))


@both
@pytest.mark.parametrize("dim", [None, 0, 1, 2, 3])
@pytest.mark.parametrize("keepdim", [False, True])
def test_2_by_8_by_4_by_4(name, dim, keepdim):
    values = torch.randn(2, 8, 4, 4, generator=torch.Generator().manual_seed(0))
    with natively(name):
        assert_same(getattr(mpsx(values), name)(dim, keepdim), getattr(values, name)(dim, keepdim))


@both
@pytest.mark.parametrize("dtype", INTEGERS + REALS, ids=str)
@pytest.mark.parametrize("shape", [(300, 3), (3, 300), (2, 40_000)])
def test_rows_of_nothing_but_a_limit_give_their_first_element(name, dtype, shape):
    limits = (
        (-math.inf, math.inf)
        if dtype in REALS
        else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    )
    for limit in limits:
        values = torch.full(shape, limit, dtype=dtype, device="mpsx")
        with natively(name):
            assert not any(getattr(values, name)(dim).any() for dim in (None, 0, 1))


@both
@pytest.mark.parametrize("first", [0, 17, 16_385, 99_998])
def test_the_first_nan_beats_everything(name, first):
    values = torch.zeros(100_000)
    values[1], values[2] = math.inf, -math.inf
    values[first] = values[-1] = math.nan
    with natively(name):
        assert getattr(mpsx(values), name)().item() == first


@both
def test_the_two_zeros_are_equal(name):
    with natively(name):
        assert getattr(mpsx([[0.0, -0.0], [-0.0, 0.0]]), name)(1).tolist() == [0, 0]


def test_int64_is_not_compared_as_a_float():
    with natively("argmin", "argmax"):
        assert mpsx([2**62 + 1, 2**62]).argmin().item() == 1
        assert mpsx([2**62, 2**62 + 1]).argmax().item() == 1


@both
def test_empty_input(name):
    values = torch.empty(0, 3, device="mpsx")
    assert getattr(values, name)(1).shape == (0,)
    for dim in (None, 0):
        with pytest.raises(IndexError, match="Expected reduction dim"):
            getattr(values, name)(dim)
