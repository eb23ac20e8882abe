"""Gathers and scatters."""

import math

import numpy as np
import pytest
import torch
from helpers import (
    ALL_DTYPES,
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

SCATTERED = [torch.int32, torch.int64, torch.float32, torch.float64]
INDEX_DTYPES = st.sampled_from([torch.int32, torch.int64])


@st.composite
def problems(draw, dtypes, picks_slices):
    """A table, a dimension, an index, and a source for as many elements as it picks."""
    shape = draw(shapes(1, 4, 100_000, empty=False))
    dim, dtype = draw(st.integers(0, len(shape) - 1)), draw(st.sampled_from(dtypes))
    table = draw(laid_out(small_integers(shape, dtype), may_expand=False))
    picked = list(shape)
    picked[dim] = min(
        draw(st.sampled_from([1, 7, 600, 70_000])), 200_000 * shape[dim] // table.numel()
    )
    if picks_slices:
        index_shape = [picked[dim]]
    else:
        picked = [size - (size > 1 and draw(st.booleans())) for size in picked]
        # As graph libraries pass it: one index for a whole row.
        index_shape = [
            size if d == dim or draw(st.booleans()) else 1 for d, size in enumerate(picked)
        ]
    index = small_integers(index_shape, draw(INDEX_DTYPES), low=0, high=shape[dim])
    index = draw(laid_out(index, may_expand=False))
    source = small_integers(picked, dtype, seed=1)
    if dtype.is_floating_point:
        source[:1] = source[:1].masked_fill(source[:1] == 3, math.nan)
    return table, dim, index if picks_slices else index.expand(picked), draw(laid_out(source))


def agrees(route, call, *arguments):
    ours = [mpsx(x) if isinstance(x, torch.Tensor) else x for x in arguments]
    with natively_if_faster(route):
        got = call(*ours)
    # Some of the CPU's paths misread an int32 index.
    is_index = [False, False, True, False]
    expected = call(
        *(x.long() if wide else x for x, wide in zip(arguments, is_index, strict=False))
    )
    assert_same(got, expected)
    assert_same_layout(got, expected)


def at(dim, index):
    return (slice(None),) * dim + (index,)


@given(problems(ALL_DTYPES, picks_slices=False))
def test_gather(problem):
    agrees("gather", torch.gather, *problem[:3])


@given(problems(ALL_DTYPES, picks_slices=True), st.sampled_from([(-1,), (1, -1), (-1, 1)]))
def test_index_select_and_index(problem, index_shape):
    table, dim, index, _ = problem
    agrees("index_select", torch.index_select, table, dim, index)
    from_end = (index - table.shape[dim] * (index % 2)).view(index_shape)
    agrees("index", lambda x, dim, i: x[at(dim, i)], table.contiguous(), dim, from_end)


@examples(200)
@given(
    problems(SCATTERED, picks_slices=False),
    st.sampled_from([None, "sum", "amin", "amax"]),
    st.booleans(),
)
def test_scatters(problem, reduce, include_self):
    if reduce is None:
        agrees("scatter_add", torch.scatter_add, *problem)
        agrees("scatter_add", lambda x, *rest: x.clone().scatter_add_(*rest), *problem)
    else:
        agrees(
            "scatter_reduce",
            lambda x, *rest: x.clone().scatter_reduce_(*rest, reduce, include_self=include_self),
            *problem,
        )


@given(problems(SCATTERED, picks_slices=True))
def test_index_add_and_accumulating_index_put(problem):
    agrees("index_add", torch.index_add, *problem)

    def put(table, dim, index, source):
        return torch.ops.aten.index_put(
            table, [None] * dim + [index - table.shape[dim]], source, True
        )

    agrees("_index_put_impl", put, *problem)


@pytest.mark.parametrize("width", [1, 4, 64, 3000])
def test_the_host_adds_in_order_with_any_number_of_threads(width):
    generator = torch.Generator().manual_seed(0)
    rows, count = 40_000 // width + 5, 200_000 // width
    source = torch.randn(count, width, generator=generator)
    index = torch.randint(rows, (count,), generator=generator)
    expected = torch.zeros(rows, width).numpy()
    np.add.at(expected, index.numpy(), source.numpy())
    tolerances = {} if torch.mpsx.engine() == "host" else {"rtol": 1e-5, "atol": 1e-5}
    before = torch.get_num_threads()
    try:
        for threads in (1, 2, 3):
            torch.set_num_threads(threads)
            with natively_if_faster("index_add"):
                got = torch.zeros(rows, width, device="mpsx").index_add_(
                    0, mpsx(index), mpsx(source)
                )
            assert_same(got, torch.from_numpy(expected), **tolerances)
    finally:
        torch.set_num_threads(before)


CALLS = [
    lambda x, i: x[i],
    lambda x, i: x[:, 0][i],
    lambda x, i: x.index_select(0, i),
    lambda x, i: x.gather(0, i[:, None]),
    lambda x, i: x.scatter_add_(0, i[:, None], x.new_ones(len(i), 1)),
    lambda x, i: x.scatter_reduce_(
        0, i[:, None], x.new_ones(len(i), 1), "amax", include_self=False
    ),
    lambda x, i: x.index_add_(0, i, x.new_ones(len(i), 3)),
    lambda x, i: x.index_put_((i,), x.new_ones(()), accumulate=True),
]


# CUDA's own kernels stop the device at a bad index.
@pytest.mark.skipif(torch.mpsx.engine() == "cuda", reason="the base's kernels run these")
@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("bad", [5, -6, 2**32, 2**63 - 1, -(2**63)])
def test_a_bad_index_raises_the_cpus_error_and_writes_nothing(call, bad):
    table, index = torch.arange(15.0).view(5, 3), torch.tensor([1] * 2000 + [bad])
    with pytest.raises((RuntimeError, IndexError)) as refusal:
        call(table.clone(), index)
    on_device = mpsx(table)
    with pytest.raises(refusal.type):
        call(on_device, mpsx(index))
    assert_same(on_device, table)
