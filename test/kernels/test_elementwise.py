"""Layouts, broadcasting, promotion and 0-dim operands, which all the binary operators share."""

import functools
import math

import pytest
import torch
from helpers import (
    ALL_DTYPES,
    assert_same,
    assert_same_layout,
    examples,
    laid_out,
    mpsx,
    natively,
    shapes,
    small_integers,
)
from hypothesis import given
from hypothesis import strategies as st

OPERATORS = [
    ("add", {}),
    ("add", {"alpha": 3}),
    ("sub", {}),
    ("sub", {"alpha": 2}),
    ("mul", {}),
    ("div", {}),
    ("div", {"rounding_mode": "trunc"}),
    ("div", {"rounding_mode": "floor"}),
    ("floor_divide", {}),
    ("remainder", {}),
    ("fmod", {}),
]


@st.composite
def operands(draw, shape, dtype):
    """A tensor that broadcasts to the shape, and has no zero."""
    if draw(st.booleans()):
        shape = [
            draw(st.sampled_from([size, 1])) for size in shape[draw(st.integers(0, len(shape))) :]
        ]
    values = small_integers(shape, dtype, seed=draw(st.integers(0, 9)), low=-9, high=10)
    return draw(laid_out(values.masked_fill(values == 0, 1)))


@examples(1200)
@given(st.data(), shapes(), st.sampled_from(OPERATORS), st.sampled_from(["new", "out", "in place"]))
def test_agrees_with_cpu(data, shape, operator, form):
    name, options = operator
    dtypes = st.sampled_from(ALL_DTYPES)
    dtype = data.draw(dtypes)
    a = data.draw(operands(shape, dtype))
    b = data.draw(operands(shape, data.draw(st.just(dtype) | dtypes)))
    # A 0-dim operand may stay on the CPU, and the second may be a Python number.
    ours = [mpsx(a), mpsx(b)]
    if b.dim() == 0 and data.draw(st.booleans()):
        ours[1] = b = data.draw(st.sampled_from([b, b.item()]))
    elif a.dim() == 0 and form != "in place" and data.draw(st.booleans()):
        ours[0] = a
    call = cpu_call = functools.partial(getattr(torch, name), **options)
    if form == "in place":
        call = cpu_call = functools.partial(getattr(torch.Tensor, name + "_"), **options)
    elif form == "out":
        size = torch.broadcast_shapes(a.shape, getattr(b, "shape", ()))
        out = torch.zeros(size, dtype=data.draw(st.just(dtype) | dtypes))
        out = data.draw(st.just(out.new_empty(0)) | laid_out(out, may_expand=False))
        call, cpu_call = functools.partial(call, out=mpsx(out)), functools.partial(call, out=out)
    try:
        expected = cpu_call(a, b)
    except RuntimeError as error:
        with pytest.raises(type(error)):
            call(*ours)
        return
    with natively(name):
        got = call(*ours)
    if name == "div" and torch.result_type(a, b).is_complex:
        assert_same(got, expected, rtol=1.3e-6 if expected.itemsize > 4 else 1e-3, atol=0)
    else:
        assert_same(got, expected)
    assert_same_layout(got, expected)


@pytest.mark.parametrize("dtype", [torch.half, torch.bfloat16], ids=str)
def test_every_16_bit_number_loads_and_rounds_like_cpu(dtype):
    values = torch.arange(-(2**15), 2**15).to(torch.int16).view(dtype)
    with natively("mul"):
        for factor in (1, 1.5, 1 + 2**-11, 0.3, 1e-3):
            assert_same(mpsx(values) * factor, (values.float() * factor).to(dtype))


def test_a_large_scalar_is_not_cast_to_half_first():
    x = mpsx([0.5, -60000], dtype=torch.half)
    for big in (70000.0, 70000, torch.tensor(70000.0), mpsx(70000.0)):
        with natively("mul", "add", "div"):
            assert (x * big)[0].item() == (big * x)[0].item() == 35008
            assert (x + big)[1].item() == 10000
            assert (x / big)[1].item() == torch.tensor(-6 / 7).half().item()


def test_a_cpu_scalar_keeps_its_storage_offset():
    with natively("sub"):
        assert (torch.arange(5.0)[3] - mpsx([1.0, 2.0])).tolist() == [2, 1]


def test_complex_addition_keeps_an_infinity():
    with natively("add"):
        assert (mpsx([1 + 2j]) + mpsx([complex(math.inf, 1)])).item() == complex(math.inf, 3)


def test_complex_division_neither_overflows_nor_hides_a_zero():
    with natively("div"):
        got = mpsx([1e30 + 1e30j, 1 - 1j]) / mpsx([1e30 + 1e30j, 0j])
    assert got.tolist() == [1, complex(math.inf, -math.inf)]


def test_conjugate_and_negative_views():
    z = torch.tensor([1 + 2j, 3 - 4j])
    with natively("mul", "add"):
        assert_same(mpsx(z).conj() * mpsx(z), z.conj() * z)
        assert_same(mpsx(z).conj().imag + 1, z.conj().imag + 1)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.complex64], ids=str)
def test_an_output_too_large_for_the_cache(dtype):
    values = small_integers((1001,), dtype).repeat(26_000_000 // dtype.itemsize // 1001, 1)
    on_device = mpsx(values)
    with natively("add", "mul"):
        assert_same(on_device + on_device, values + values)
        assert_same(on_device * on_device[0], values * values[0])


def test_float8_goes_to_the_base():
    values = torch.tensor([1.0, 2.0]).to(torch.float8_e4m3fn)
    with torch.mpsx.routes() as seen:
        total = mpsx(values).sum(dtype=torch.float32).item()
        assert mpsx(values)[1].item() == 2
    assert total == 3
    assert seen.delegated["aten::sum"] == seen.delegated["aten::_local_scalar_dense"] == 1


@pytest.mark.parametrize("dtype", [*ALL_DTYPES, torch.uint16, torch.uint64], ids=str)
def test_item(dtype):
    values = torch.tensor([0, 1, 0]).to(dtype)
    with natively("_local_scalar_dense"):
        got = mpsx(values)[1].item()
    assert got == 1 and type(got) is type(values[1].item())


def test_partly_overlapping_operands_are_refused():
    x = torch.arange(9.0, device="mpsx")
    with pytest.raises(RuntimeError, match="single memory location"):
        x[1:].add_(x[:-1])
    assert x.tolist() == list(range(9))


def test_a_tensor_whose_storage_was_freed_is_refused():
    x = torch.ones(100, device="mpsx")
    x.untyped_storage().resize_(0)
    for call in (x.sum, lambda: x + 1):
        with pytest.raises(RuntimeError, match="does not fit in its storage"):
            call()
