import itertools
import math

import pytest
import torch
from helpers import REALS, assert_same, examples, laid_out, mpsx, natively, small_integers
from hypothesis import given
from hypothesis import strategies as st

REDUCTIONS = ["sum", "mean", "max", "min", "prod"]
every_reduction = pytest.mark.parametrize("reduce", REDUCTIONS)
every_real = pytest.mark.parametrize("dtype", REALS, ids=str)
nan, inf = math.nan, math.inf


def forward_and_backward(data, reduce, grad=None, **options):
    data = data.detach().requires_grad_()
    result = torch.segment_reduce(data, reduce, **options)
    grad = torch.ones_like(result) if grad is None else grad
    return result.detach(), torch.autograd.grad(result, data, grad)[0]


def on_device(data, reduce, grad=None, **options):
    options = {key: mpsx(x) if isinstance(x, torch.Tensor) else x for key, x in options.items()}
    with natively("segment_reduce", "_segment_reduce_backward"):
        return forward_and_backward(
            mpsx(data), reduce, grad if grad is None else mpsx(grad), **options
        )


@st.composite
def problems(draw):
    batch = draw(st.sampled_from([(), (), (1,), (3,), (2, 3), (40,)]))
    inner = draw(st.sampled_from([(), (), (1,), (2,), (19,), (3, 5), (70,), (300,), (2100,), (0,)]))
    room = 200_000 // max(math.prod(batch + inner), 1)
    rows = min(room, draw(st.sampled_from([0, 1, 7, 100, 3000, 200_000])))
    segments = min(room + 1, draw(st.sampled_from([1, 2, 9, 300, 5000])))
    generator = torch.Generator().manual_seed(draw(st.integers(0, 99)))
    # A high power crowds the cuts together, and leaves one very long segment.
    cuts = torch.rand(*batch, segments + 1, generator=generator) ** draw(st.sampled_from([1, 40]))
    offsets = (cuts * (rows + 1)).long().clamp(max=rows).sort().values
    covers, by_offsets = draw(st.booleans()), draw(st.booleans())
    if covers:
        offsets[..., -1] = rows
    if covers or not by_offsets:
        offsets[..., 0] = 0
    bounds = (offsets if by_offsets else offsets.diff()).to(
        draw(st.sampled_from([torch.int32, torch.int64]))
    )
    options = {"offsets" if by_offsets else "lengths": draw(laid_out(bounds, may_expand=False))}
    options |= {"axis": len(batch), "unsafe": not covers and not by_offsets}
    options["initial"] = draw(st.sampled_from([None, None, 2, -0.5]))
    return (*batch, rows, *inner), (*batch, segments, *inner), options


def by_scattering(data, reduce, grad, axis, initial, unsafe, lengths=None, offsets=None):
    """The reference. The CPU's own kernel corrupts the heap on some batches of offsets."""
    if offsets is None:
        offsets = torch.nn.functional.pad(lengths.cumsum(-1), (1, 0))
    segments = offsets.shape[-1] - 1
    rows = torch.arange(data.shape[axis]).expand(data.shape[: axis + 1]).contiguous()
    # Rows outside every segment go to one more, which is dropped.
    owner = (torch.searchsorted(offsets.long().contiguous(), rows, right=True) - 1) % (segments + 1)
    owner = owner.reshape(*owner.shape, *[1] * (data.dim() - axis - 1)).expand(data.shape)
    grad = torch.cat([grad, torch.zeros_like(grad.narrow(axis, 0, 1))], axis)
    identity = {"max": -inf, "min": inf, "prod": 1}.get(reduce, 0)
    data = data.detach().requires_grad_()
    start = torch.full_like(grad, identity if initial is None else initial)
    kind = {"max": "amax", "min": "amin", "mean": "sum"}.get(reduce, reduce)
    result = start.scatter_reduce(axis, owner, data, kind)
    if reduce == "mean":
        counts = torch.zeros_like(grad).scatter_add(axis, owner, torch.ones_like(data))
        result = (result / counts.clamp(min=1)).masked_fill((counts == 0) & (initial is None), nan)
    if reduce in ("max", "min"):
        ties = (data == result.gather(axis, owner)).double()
        counts = torch.zeros_like(grad).scatter_add(axis, owner, ties).clamp(min=1)
        data_grad = ties * (grad / counts).gather(axis, owner)
    else:
        (data_grad,) = torch.autograd.grad(result, data, grad)
    return result.detach().narrow(axis, 0, segments), data_grad


@every_reduction
@examples(120)
@given(st.data(), problems(), st.sampled_from(REALS))
def test_agrees_with_scatter_reduce_in_float64(reduce, data, problem, dtype):
    shape, result_shape, options = problem
    values = small_integers(shape, torch.float64)
    if reduce == "prod":
        # Signs, and few enough other factors for the CPU's running product to stay in range.
        rare = torch.rand(shape, generator=torch.Generator().manual_seed(0)) < 3 / (
            shape[options["axis"]] + 1
        )
        values = torch.where(rare, values / 2, values.sign() + (values == 0))
    values = data.draw(laid_out(values.to(dtype), may_expand=reduce != "prod"))
    grad = data.draw(laid_out(small_integers(result_shape, dtype)))
    got = on_device(values, reduce, grad, **options)
    expected = by_scattering(values.double(), reduce, grad.double(), **options)
    for ours, exact in zip(got, expected, strict=True):
        assert_same(
            ours, exact.to(dtype), rtol=2 * torch.finfo(dtype).eps, atol=torch.finfo(dtype).tiny
        )


# For [1, NaN, 3, 4, 5, 5] in segments of 1, 2, 3 and 0: the results and the gradient.
EXPECTED = {
    "max": ([1, nan, 5, -inf], [1, 1, 0, 0, 0.5, 0.5]),
    "min": ([1, nan, 4, inf], [1, 1, 0, 1, 0, 0]),
    "sum": ([1, nan, 14, 0], [1, 1, 1, 1, 1, 1]),
    "mean": ([1, nan, 14 / 3, nan], [1, 0.5, 0.5, 1 / 3, 1 / 3, 1 / 3]),
    "prod": ([1, nan, 100, 1], [1, 3, nan, 25, 20, 20]),
}


@every_reduction
@every_real
@pytest.mark.parametrize("bounds_dtype", [torch.int32, torch.int64], ids=str)
@pytest.mark.parametrize(
    ("batch", "inner", "axis"),
    [((), (), 0), ((), (), -1), ((), (2,), 0), ((), (2, 3), 0), ((2,), (), -1), ((2, 3), (), -1)],
)
def test_the_example_with_nan_and_an_empty_segment(reduce, dtype, bounds_dtype, batch, inner, axis):
    def spread(values):
        line = torch.tensor(values, dtype=torch.float64).to(dtype).reshape(-1, *[1] * len(inner))
        return line.expand(*batch, len(values), *inner).contiguous()

    for key, bounds in {"lengths": [1, 2, 3, 0], "offsets": [0, 1, 3, 6, 6]}.items():
        options = {key: torch.tensor(bounds, dtype=bounds_dtype).repeat(*batch, 1), "axis": axis}
        got = on_device(spread([1, nan, 3, 4, 5, 5]), reduce, **options)
        for ours, expected in zip(got, EXPECTED[reduce], strict=True):
            assert_same(ours, spread(expected), rtol=torch.finfo(dtype).eps, atol=0)


@every_reduction
@pytest.mark.parametrize("initial", [None, 0.3])
def test_gradcheck(reduce, initial):
    values = torch.randn(2, 7, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    values[0, 1, 0] = values[1, 5, 2] = values[1, 6, 2] = 0 if reduce == "prod" else values[0, 1, 0]
    values[1, 6, 2] += reduce != "prod"
    lengths = mpsx([[3, 1, 3], [2, 2, 3]])
    with natively("segment_reduce", "_segment_reduce_backward"):
        assert torch.autograd.gradcheck(
            lambda x: torch.segment_reduce(x, reduce, lengths=lengths, axis=1, initial=initial),
            mpsx(values).requires_grad_(),
        )


@pytest.mark.parametrize("reduce", ["max", "min"])
def test_ties_share_a_negative_gradient(reduce):
    _, grad = on_device(torch.ones(2), reduce, torch.tensor([-8.0]), lengths=torch.tensor([2]))
    assert grad.tolist() == [-4, -4]


@pytest.mark.parametrize("dtype", [torch.half, torch.bfloat16], ids=str)
@pytest.mark.parametrize("inner", [(), (3,)])
def test_a_16_bit_sum_does_not_stall(dtype, inner):
    total, _ = on_device(torch.ones(4096, *inner, dtype=dtype), "sum", lengths=torch.tensor([4096]))
    assert total.eq(4096).all()


@pytest.mark.parametrize("inner", [(), (2,)])
def test_a_long_float32_sum_does_not_drift(inner):
    total, _ = on_device(torch.full((10**6, *inner), 0.1), "sum", lengths=torch.tensor([10**6]))
    assert_same(total, torch.full((1, *inner), 100_000.0), rtol=1e-6, atol=0)


def test_a_product_that_underflows_still_has_its_gradient():
    _, grad = on_device(torch.full((2,), 2.0**-100), "prod", lengths=torch.tensor([2]))
    assert grad.tolist() == [2.0**-100] * 2


@pytest.mark.parametrize("pairs", [1, 40, 100_000])
def test_no_partial_product_overflows(pairs):
    values = torch.tensor([2.0**100, 2.0**-100]).repeat(pairs)
    for order in (values, values.sort().values):
        product, grad = on_device(order, "prod", lengths=torch.tensor([2 * pairs]))
        assert product.item() == 1
        assert_same(grad, 1 / order)


def test_products_of_zeros_infinities_and_nans():
    rows = torch.tensor(list(itertools.product([0.0, -2.0, inf, nan, 2.0**-140], repeat=3)))
    product, grad = on_device(rows.flatten(), "prod", lengths=torch.full((len(rows),), 3))
    others = rows.double().roll(1, 1) * rows.double().roll(2, 1)
    assert_same(product, rows.double().prod(1).float())
    assert_same(grad, others.float().flatten())


BAD_BOUNDS = [
    ({"lengths": [4, -1, 3]}, "negative"),
    ({"lengths": [4, 3]}, "sums to more"),
    ({"lengths": [2**62, 2**62, 2**62, 2**62, 6]}, "sums to more"),
    ({"lengths": [2**63 - 1, 2**63 - 1, 8]}, "sums to more"),
    ({"lengths": [0] * 1000 + [7]}, "sums to more"),
    ({"offsets": [0, 7]}, "between 0 and"),
    ({"offsets": [-1, 6]}, "between 0 and"),
    ({"offsets": [7]}, "between 0 and"),
    ({"offsets": [0, 2**40, 6]}, "between 0 and"),
    ({"offsets": [0, -(2**63), 6]}, "between 0 and"),
    ({"offsets": [0, 4, 2, 6]}, "must not decrease"),
]


@pytest.mark.parametrize(("bounds", "message"), BAD_BOUNDS)
@pytest.mark.parametrize("unsafe", [False, True])
@pytest.mark.parametrize("inner", [(), (0,), (5,)])
def test_bad_bounds_raise_even_if_unsafe(bounds, message, unsafe, inner):
    data = torch.ones(6, *inner, device="mpsx")
    options = {key: mpsx(values) for key, values in bounds.items()}
    with pytest.raises(RuntimeError, match=message):
        torch.segment_reduce(data, "sum", unsafe=unsafe, **options)
        assert unsafe, "a safe call must raise by itself"
        torch.mpsx.synchronize()
    assert torch.segment_reduce(data, "sum", lengths=mpsx([6])).eq(6).all()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, RuntimeError, "Either lengths or offsets"),
        ({"lengths": [1]}, RuntimeError, "sums to less"),
        ({"lengths": [[3]] * 5, "axis": 1}, RuntimeError, "leading dimensions"),
        ({"offsets": [[0, 3]], "axis": 1}, RuntimeError, "leading dimensions"),
        ({"lengths": [2], "axis": 1}, RuntimeError, "axis to be the last dimension"),
        ({"lengths": [2], "axis": 2}, IndexError, "out of range"),
        ({"lengths": [2.0]}, NotImplementedError, "not implemented for 'Float'"),
        ({"lengths": [2], "indices": [0]}, RuntimeError, "not supported"),
        ({"lengths": torch.tensor([2])}, RuntimeError, "same device"),
    ],
)
def test_bad_arguments(options, error, message):
    options = {key: mpsx(x) if isinstance(x, list) else x for key, x in options.items()}
    with pytest.raises(error, match=message):
        torch.segment_reduce(torch.ones(2, 3, device="mpsx"), "sum", **options)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda x: x.add_(100), "modified by an inplace"),
        (lambda x: x.data.add_(100), "sums to more"),
    ],
)
def test_lengths_edited_before_backward(edit, message):
    lengths = mpsx([2, 4])
    result = torch.segment_reduce(
        torch.ones(6, device="mpsx", requires_grad=True), "max", lengths=lengths
    )
    edit(lengths)
    with pytest.raises(RuntimeError, match=message):
        result.sum().backward()
        torch.mpsx.synchronize()


def test_no_segments():
    result, grad = on_device(torch.ones(3, 2), "max", offsets=torch.tensor([1]))
    assert result.shape == (0, 2)
    assert not grad.any()
