import functools
import math
import operator

import numpy as np
import pytest
import torch
from helpers import INTEGERS, REALS, assert_same, mpsx, natively
from hypothesis import given
from hypothesis import strategies as st


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


# The aten operator, how to call it, and what it is for Python's integers.
OPERATORS = {
    "trunc": ("div", functools.partial(torch.div, rounding_mode="trunc"), truncated),
    "floor": ("div", functools.partial(torch.div, rounding_mode="floor"), operator.floordiv),
    "floor_divide": ("floor_divide", torch.floor_divide, operator.floordiv),
    "remainder": ("remainder", torch.remainder, operator.mod),
    "fmod": ("fmod", torch.fmod, lambda a, b: a - b * truncated(a, b)),
}
every_operator = pytest.mark.parametrize("name", OPERATORS)


def wrapped(value, dtype):
    info = torch.iinfo(dtype)
    return (value - info.min) % 2**info.bits + info.min


def edge_integers(dtype):
    """Both sides of each power of two, and some numbers in between."""
    info = torch.iinfo(dtype)
    sizes = {2**bit + step for bit in range(info.bits + 1) for step in (-1, 0, 1)}
    sizes |= {3**power for power in range(40)} | {10**power for power in range(19)}
    return sorted(n for size in sizes for n in {size, -size} if info.min <= n <= info.max)


@every_operator
@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integers_are_exact_at_every_edge(name, dtype):
    aten, call, exact = OPERATORS[name]
    tops = edge_integers(dtype)
    bottoms = [n for n in tops if n]
    expected = [[wrapped(exact(a, b), dtype) for a in tops] for b in bottoms]
    a, b = mpsx(tops, dtype=dtype), mpsx(bottoms, dtype=dtype)
    with natively(aten):
        assert call(a, b[:, None]).tolist() == expected
        assert call(a[:, None], b).t().tolist() == expected
        # Long enough for the magic multiplier.
        assert [call(a.repeat(4), n).tolist() for n in bottoms] == [row * 4 for row in expected]


@every_operator
@given(st.data(), st.sampled_from([torch.int32, torch.int64]))
def test_integers_near_a_multiple(name, data, dtype):
    aten, call, exact = OPERATORS[name]
    numbers = st.integers(torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    divisor, top = data.draw(numbers.filter(bool)), data.draw(numbers)
    tops = [wrapped(top // divisor * divisor + step, dtype) for step in range(-40, 40)]
    expected = [wrapped(exact(a, divisor), dtype) for a in tops]
    a = mpsx(tops, dtype=dtype)
    with natively(aten):
        assert call(a, divisor).tolist() == expected
        assert call(a, torch.full_like(a, divisor)).tolist() == expected


@pytest.mark.parametrize("mode", ["trunc", "floor"])
@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_1_to_10_over_101_is_0(mode, dtype):
    values = torch.arange(1, 11, dtype=dtype, device="mpsx")
    with natively("div"):
        assert_same(values.div(101, rounding_mode=mode), torch.zeros(10, dtype=dtype))


@pytest.mark.parametrize("mode", [None, "trunc", "floor"])
@pytest.mark.parametrize("dtype", [torch.int32, torch.int64, torch.float32], ids=str)
def test_2_by_8_by_4_by_5(mode, dtype):
    generator = torch.Generator().manual_seed(0)
    a, b = (torch.rand(2, 2, 8, 4, 5, generator=generator) * -99 - 1).to(dtype)
    with natively("div"):
        assert_same(mpsx(a).div(mpsx(b), rounding_mode=mode), a.div(b, rounding_mode=mode))


def edge_reals(dtype):
    info = torch.finfo(dtype)
    sizes = [0, 0.1, 0.5, 1, 1e-3, 3, 7, 41, 2158, 2**23, 2**24 + 2, 2**53, 1e38, math.inf]
    sizes += [info.max, info.tiny, info.tiny * info.eps, 1 - info.eps / 2]
    generator = torch.Generator().manual_seed(0)
    scales = torch.rand(150, generator=generator, dtype=torch.float64) * 2 - 1
    sizes += (info.max**scales).tolist()
    return torch.tensor(
        [math.nan, *sizes, *(-size for size in sizes), -0.0], dtype=torch.float64
    ).to(dtype)


@pytest.mark.parametrize("name", ["floor_divide", "remainder", "fmod"])
@pytest.mark.parametrize("dtype", REALS, ids=str)
def test_reals_are_exact_over_the_whole_range(name, dtype):
    values = edge_reals(dtype)
    wide = values.to(torch.promote_types(dtype, torch.float32)).numpy()
    with np.errstate(all="ignore"):
        expected = torch.from_numpy(getattr(np, name)(wide[:, None], wide)).to(dtype)
    with natively(name):
        got = getattr(torch, name)(mpsx(values)[:, None], mpsx(values))
    assert_same(got, expected)
    # NumPy gives a zero remainder the divisor's sign, but torch the dividend's.
    signs = values[:, None].expand_as(expected) if name == "remainder" else expected
    zeros = expected == 0
    assert torch.equal(got.cpu()[zeros].signbit(), signs[zeros].signbit())


def test_true_division_is_not_by_a_reciprocal():
    values = torch.arange(1.0, 200, device="mpsx")
    with natively("div"):
        assert all((values / n)[n - 1].item() == 1 for n in range(1, 200))


def test_floor_division_is_not_the_floor_of_the_quotient():
    with natively("floor_divide"):
        assert (mpsx([1.0]) // 0.1).item() == 9


def test_half_divides_in_float32():
    a = torch.full((100,), 2158, dtype=torch.half, device="mpsx")
    with natively("floor_divide"):
        assert (a // torch.full_like(a, 3)).tolist() == [719] * 100


def test_a_huge_quotient_still_has_its_exact_remainder():
    a, b = torch.tensor([1e38, 1e-3]).tolist()
    with natively("remainder"):
        assert (torch.full((100,), a, device="mpsx") % b).tolist() == [math.fmod(a, b)] * 100


@every_operator
@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
@pytest.mark.parametrize("size", [1, 19, 100_003])
def test_a_zero_integer_divisor_raises(name, dtype, size):
    call = OPERATORS[name][1]
    a = torch.full((size,), 9, dtype=dtype, device="mpsx")
    b = torch.full_like(a, 2)
    b[-1] = 0
    for divisor in (0, torch.tensor(0), b[-1], b):
        with pytest.raises(RuntimeError, match="ZeroDivisionError"):
            call(a, divisor)
            torch.mpsx.synchronize()


@pytest.mark.parametrize("shape", [(100_003,), (30_000, 1)])
def test_a_zero_divisor_leaves_an_in_place_operand_as_it_was(shape):
    b = torch.full(shape, 2, device="mpsx")
    b[-1] = 0
    a = torch.full(
        torch.broadcast_shapes(shape, (1,) if len(shape) == 1 else (20,)), 9, device="mpsx"
    )
    for divisor in (0, b):
        with pytest.raises(RuntimeError, match="ZeroDivisionError"):
            a //= divisor
            torch.mpsx.synchronize()
        assert a.eq(9).all()


def test_an_unknown_rounding_mode():
    with pytest.raises(RuntimeError, match="rounding_mode to be one of"):
        mpsx([1.0]).div(2, rounding_mode="round")
