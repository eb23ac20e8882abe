"""max_pool2d, which is native on the host."""

import math

import pytest
import torch
import torch.nn.functional as F
from helpers import assert_same, mpsx, natively_if_faster, small_integers
from hypothesis import given
from hypothesis import strategies as st


@st.composite
def axes(draw, is_columns):
    """A size, a window, a stride and a padding. The base takes shorter rows than these."""
    window, stride = draw(st.integers(1, 5)), draw(st.integers(1, 4))
    padding = draw(st.integers(0, window // 2))
    fewest = 1 if not is_columns else 3 if stride <= 2 else 8
    spare = draw(st.sampled_from([0, 1, 2, 7, 13, 27, 28, 29, 70]))
    return max((fewest - 1) * stride + window - 2 * padding, 1) + spare, window, stride, padding


@given(
    axes(is_columns=False),
    axes(is_columns=True),
    st.sampled_from([(1,), (5,), (3, 2), (2, 40)]),
    st.booleans(),
    st.sampled_from([0.0, math.nan, math.inf, -math.inf]),
)
def test_values_and_places_are_the_cpus(rows, columns, planes, ceil_mode, special):
    sizes, window, stride, padding = zip(rows, columns, strict=True)
    images = small_integers((*planes, *sizes), torch.float32)
    images = images.masked_fill(images < 0, special)
    options = {"ceil_mode": ceil_mode, "return_indices": True}
    with natively_if_faster("max_pool2d_with_indices", engines=["host"]):
        got = F.max_pool2d(mpsx(images), window, stride, padding, **options)
    expected = F.max_pool2d(images, window, stride, padding, **options)
    for ours, theirs in zip(got, expected, strict=True):
        assert_same(ours, theirs)


def test_the_gradient_goes_to_the_first_of_equals():
    images = mpsx([[[1.0, 5, 2, 2, 0, 0], [5, 0, 2, 2, 0, 3]]]).requires_grad_()
    with natively_if_faster("max_pool2d_with_indices", engines=["host"]):
        F.max_pool2d(images, 2).sum().backward()
    assert_same(images.grad, torch.tensor([[[0.0, 1, 1, 0, 0, 0], [0, 0, 0, 0, 0, 1]]]))


@pytest.mark.parametrize(
    "arguments, message",
    [((9,), "too small"), ((2, 0), "stride"), ((2, 2, 2), "pad"), (((2, 2, 2),), "kernel_size")],
)
def test_bad_windows_are_explained(arguments, message):
    with pytest.raises(RuntimeError, match=message):
        F.max_pool2d(torch.ones(1, 4, 4, device="mpsx"), *arguments)
