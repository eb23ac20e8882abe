"""Comparisons, where, clamp, copies and fills."""

import math

import pytest
import torch
from helpers import (
    ALL_DTYPES,
    COMMON,
    REALS,
    assert_same,
    assert_same_layout,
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
SHAPES = shapes(max_elements=40_000, empty=False)


@st.composite
def values(draw, shape, dtypes, broadcasts=False):
    if broadcasts and draw(st.booleans()):
        shape = [
            draw(st.sampled_from([size, 1])) for size in shape[draw(st.integers(0, len(shape))) :]
        ]
    drawn = small_integers(shape, draw(st.sampled_from(dtypes)), seed=draw(st.integers(0, 9)))
    if drawn.is_floating_point():
        drawn = (drawn / 10).masked_fill(drawn == 3, math.nan).masked_fill(drawn == 4, math.inf)
    return draw(laid_out(drawn))


def agrees(route, call, *arguments):
    ours = [mpsx(x) if isinstance(x, torch.Tensor) else x for x in arguments]
    with natively_if_faster(route):
        got = call(*ours)
    expected = call(*arguments)
    assert_same(got, expected)
    assert_same_layout(got, expected)


@examples(300)
@given(st.data(), SHAPES, st.sampled_from(["eq", "ne", "lt", "le", "gt", "ge"]))
def test_comparisons(data, shape, name):
    a = data.draw(values(shape, COMMON, broadcasts=True))
    numbers = st.sampled_from([0, 1, -2, 300, 0.1, 0.2, True, math.nan])
    b = data.draw(numbers | values(shape, [a.dtype], True) | values(shape, COMMON, True))
    agrees(name, getattr(torch, name), a, b)


@given(st.data(), SHAPES, st.sampled_from(["minimum", "maximum"]))
def test_minimum_and_maximum(data, shape, name):
    agrees(name, getattr(torch, name), *(data.draw(values(shape, NUMBERS, True)) for _ in "ab"))


@examples(200)
@given(st.data(), SHAPES)
def test_where(data, shape):
    mask, yes = data.draw(values(shape, [torch.bool], True)), data.draw(values(shape, COMMON, True))
    no = data.draw(values(shape, [yes.dtype], True) | st.sampled_from([0, 0.1]))
    agrees("where", torch.where, mask, *data.draw(st.permutations([yes, no])))


UNARY = [
    ("isnan", torch.isnan, COMMON),
    ("bitwise_not", torch.bitwise_not, [torch.bool]),
    ("logical_not", torch.logical_not, [torch.bool]),
    ("relu", torch.relu, NUMBERS),
    ("relu", lambda x: x.clone().relu_(), NUMBERS),
    ("clamp", lambda x: x.clamp(-0.15, 0.1), REALS),
    ("clamp", lambda x: x.clamp(2, 1), NUMBERS),
    ("clamp", lambda x: x.clone().clamp_(max=0), NUMBERS),
    ("pow", torch.square, REALS),
    ("masked_fill", lambda x: x.clone().masked_fill_(x > 0, -math.inf), REALS),
    ("masked_fill", lambda x: x.clone().masked_fill_(x == 0, True), COMMON),
    ("threshold_backward", lambda x: torch.ops.aten.threshold_backward(x + 1, x, 0.1), REALS),
    ("fill", lambda x: x.fill_(0.1), REALS),
    ("zero", lambda x: x.zero_(), COMMON),
]


@pytest.mark.parametrize(("route", "call", "dtypes"), UNARY)
@examples(40)
@given(st.data(), SHAPES)
def test_one_tensor(route, call, dtypes, data, shape):
    agrees(route, call, data.draw(values(shape, dtypes)))


@examples(300)
@given(st.data(), SHAPES, st.sampled_from(COMMON))
def test_copies_and_casts(data, shape, dtype):
    truncates = dtype not in (*REALS, torch.bool)
    sources = [d for d in ALL_DTYPES if not d.is_complex and not (truncates and d in REALS)]
    target = data.draw(laid_out(torch.ones(shape, dtype=dtype), may_expand=False))
    agrees("copy", torch.Tensor.copy_, target, data.draw(values(shape, sources, True)))


@pytest.mark.parametrize("dtype", [torch.bool, *REALS, torch.complex64], ids=str)
def test_a_copy_keeps_every_bit(dtype):
    noise = torch.randint(
        256, (300, 512), dtype=torch.uint8, generator=torch.Generator().manual_seed(0)
    )
    noise[::2, 1::2] |= 0x7F
    on_device = mpsx(noise).view(dtype)
    with natively_if_faster("copy"):
        back = on_device.t().contiguous().t().contiguous()
    assert_same(back.view(torch.uint8), noise)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x.byte().fill_(300),
        lambda x: x.half().masked_fill_(x > 0, 1e9),
        lambda x: x.int().clamp(2**40),
        lambda x: x.int().clamp_(0.5),
        lambda x: x.bool().relu(),
        lambda x: x[1:].copy_(x[:-1]),
        lambda x: x[:1].expand(4).copy_(x + 1),
        lambda x: x.copy_(x[:3] + 1),
        lambda x: torch.where(x, x, x),
        lambda x: torch.where(x > 1, torch.tensor(1), torch.tensor(2.5)),
        lambda x: torch.where(torch.tensor(True), x, torch.tensor(2.5)),
        lambda x: (x * 1j) < x,
        lambda x: x.masked_fill_(x[None] > 0, 1),
        lambda x: (x / 0).long(),
        lambda x: x.long().clamp(0.5),
        lambda x: x.clamp(math.nan, 2),
        lambda x: (x * 1j).conj().clone(),
        lambda x: (x * 1j).conj().imag.fill_(2),
        lambda x: (x * 1j).conj().imag.zero_().signbit(),
    ],
)
def test_rare_and_bad_input_is_as_on_the_cpu(call):
    try:
        expected = call(torch.arange(4.0))
    except RuntimeError as error:
        with pytest.raises(type(error)):
            call(torch.arange(4.0, device="mpsx"))
    else:
        assert_same(call(torch.arange(4.0, device="mpsx")), expected)
