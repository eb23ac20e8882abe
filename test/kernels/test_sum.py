import math

import pytest
import torch
from helpers import (
    ALL_DTYPES,
    COMPLEXES,
    REALS,
    assert_same,
    laid_out,
    mpsx,
    natively,
    shapes,
    small_integers,
)
from hypothesis import given
from hypothesis import strategies as st


def exact_sum(values, dims, keepdim, dtype):
    wide = (
        torch.complex128 if dtype.is_complex else torch.float64 if dtype in REALS else torch.int64
    )
    return values.to(dtype).to(wide).sum(dims, keepdim).to(dtype)


@given(st.data(), shapes(), st.sampled_from(ALL_DTYPES), st.sampled_from(["sum", "nansum"]))
def test_any_layout(data, shape, dtype, name):
    values = small_integers(shape, dtype)
    if name == "nansum" and (dtype in REALS or dtype.is_complex):
        values[values == 3] = math.nan
    values = data.draw(laid_out(values))
    dims = [d - len(shape) * data.draw(st.booleans()) for d in range(len(shape))]
    dims = data.draw(st.none() | st.just([d for d in dims if data.draw(st.booleans())]))
    keepdim = data.draw(st.booleans())
    result_dtype = dtype if dtype in REALS or dtype.is_complex else torch.int64
    expected = exact_sum(values.masked_fill(values.isnan(), 0), dims, keepdim, result_dtype)
    out = data.draw(st.none() | laid_out(torch.ones_like(expected), may_expand=False).map(mpsx))
    with natively(name):
        got = getattr(torch, name)(mpsx(values), dims, keepdim, out=out)
    assert_same(got, expected)


@pytest.mark.filterwarnings("ignore:Casting complex")
@given(st.data(), shapes(1, 3, 20_000), st.sampled_from(ALL_DTYPES), st.sampled_from(ALL_DTYPES))
def test_dtype_casts_each_element_first(data, shape, source, target):
    values = small_integers(shape, source, low=0)
    values = data.draw(laid_out(values * 0.75 if source in REALS else values))
    dim = data.draw(st.integers(0, len(shape) - 1))
    with natively("sum"):
        got = mpsx(values).sum(dim, dtype=target)
    assert_same(got, exact_sum(values, dim, False, target))


@pytest.mark.parametrize("dtype", [torch.half, torch.float32, torch.int32, torch.int64], ids=str)
@pytest.mark.parametrize("contiguous", [True, False])
@pytest.mark.parametrize("dim", [0, 1, None])
@pytest.mark.parametrize("with_out", [False, True])
def test_nansum_of_5_by_5(dtype, contiguous, dim, with_out):
    values = torch.arange(-12, 13).reshape(5, 5).to(dtype)
    if dtype.is_floating_point:
        values[values % 4 == 1] = math.nan
    values = values if contiguous else values.t()
    expected = values.nansum(dim)
    out = torch.empty(0, dtype=expected.dtype, device="mpsx") if with_out else None
    with natively("nansum"):
        got = torch.nansum(mpsx(values), dim, out=out)
    assert_same(got, expected)
    assert got is out or not with_out


@pytest.mark.parametrize("dtype", COMPLEXES, ids=str)
def test_complex_nansum_skips_a_number_if_either_part_is_nan(dtype):
    values = mpsx([1 + 2j, complex(math.nan, 5), complex(7, math.nan), 3 - 1j], dtype=dtype)
    with natively("nansum"):
        assert values.nansum().item() == 4 + 1j


@pytest.mark.parametrize("dtype", [torch.bool, torch.int32, torch.int64, torch.float64], ids=str)
def test_nansum_with_another_dtype(dtype):
    values = torch.tensor([[1.5, math.nan, 2.5], [math.nan, 0, math.nan]])
    # Each element is cast before it is added.
    expected = torch.tensor([4 if dtype.is_floating_point else 3, 0]).to(dtype)
    with natively("nansum"):
        assert_same(mpsx(values).nansum(1, dtype=dtype), expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize(
    ("shape", "dim"), [((1_000_003,), 0), ((3, 70_001), 1), ((70_001, 19), 0), ((300, 700), 0)]
)
def test_is_at_least_as_accurate_as_cpu(dtype, shape, dim):
    values = torch.rand(shape, dtype=dtype, generator=torch.Generator().manual_seed(1)) + 0.1
    rows = values.movedim(dim, -1).reshape(-1, shape[dim])
    exact = torch.tensor([math.fsum(row) for row in rows.tolist()], dtype=torch.float64)
    with natively("sum"):
        ours = mpsx(values).sum(dim).cpu()
    assert (ours.double() - exact).abs().sum() <= (values.sum(dim).double() - exact).abs().sum()


@pytest.mark.parametrize("dtype", REALS, ids=str)
def test_infinities_survive_the_wide_totals(dtype):
    values = torch.ones(3, 40_000, dtype=dtype)
    values[0, 5], values[1, 39_000], values[2, 7], values[2, 30_000] = torch.tensor(
        [math.inf, -math.inf, math.inf, -math.inf], dtype=dtype
    )
    with natively("sum"):
        assert_same(mpsx(values).sum(1), torch.tensor([math.inf, -math.inf, math.nan], dtype=dtype))


def test_int64_is_exact_and_wraps():
    with natively("sum"):
        assert mpsx([2**62 + 1, 2**61 + 1, -3]).sum().item() == 2**62 + 2**61 - 1
        assert mpsx([2**63 - 1, 1]).sum().item() == -(2**63)
        assert mpsx([2**31 - 1] * 100, dtype=torch.int32).sum().item() == 100 * (2**31 - 1)


def test_a_bool_is_one_whatever_its_byte():
    with natively("sum"):
        assert mpsx([0, 2, 255] * 30, dtype=torch.uint8).view(torch.bool).sum().item() == 60


@pytest.mark.parametrize("dim", [None, 0, 1])
def test_every_run_and_thread_count_gives_the_same_bits(dim):
    values = mpsx(torch.randn(1500, 1100, generator=torch.Generator().manual_seed(2)))
    before = torch.get_num_threads()
    try:
        results = []
        for threads in (1, 2, 2, 5):
            torch.set_num_threads(threads)
            with natively("sum"):
                results.append(values.sum(dim))
    finally:
        torch.set_num_threads(before)
    assert all(torch.equal(result, results[0]) for result in results)


def test_an_empty_sum_leaves_no_stale_memory():
    out = torch.full((3,), 7.0, device="mpsx")
    with natively("sum"):
        torch.sum(torch.empty(0, 3, device="mpsx"), 0, out=out)
    assert out.tolist() == [0, 0, 0]


def test_out_may_overlap_the_input():
    values = small_integers((5000, 5000 // 50), torch.float32)
    on_device = mpsx(values)
    with natively("sum"):
        got = torch.sum(on_device, 1, out=on_device.view(-1)[-5000:])
    assert_same(got, values.sum(1))


def test_more_dimensions_than_a_mask_has_bits():
    with natively("sum"):
        assert torch.ones([2] + [1] * 70 + [3], device="mpsx").sum().item() == 6


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: x.sum(2), IndexError, "out of range"),
        (lambda x: x.sum((0, -2)), RuntimeError, "multiple times"),
        (lambda x: torch.sum(x, 0, out=torch.empty(3)), RuntimeError, "same device"),
        (lambda x: torch.sum(x, 0, dtype=torch.double, out=x.new_empty(3)), RuntimeError, "dtype"),
        (lambda x: torch.sum(x, 0, out=x.new_empty(1).expand(3)), RuntimeError, "single memory"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call(torch.ones(2, 3, device="mpsx"))
