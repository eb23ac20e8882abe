"""Views, and operators that change a tensor's shape or storage in place."""

import contextlib

import pytest
import torch
from helpers import assert_same, mpsx

VIEWS = {
    "view": lambda x: x.view(6, 4),
    "dtype": lambda x: x.view(torch.int32),
    "transpose": lambda x: x.mT,
    "slice": lambda x: x[1:, ::2, -1],
    "diagonal": lambda x: x.diagonal(1, 1, 2),
    "unfold": lambda x: x.unfold(2, 2, 2),
    "split": lambda x: x.split(3, 2)[1],
    "as_strided": lambda x: x.as_strided((2, 2), (7, 2), 3),
    "as_complex": lambda x: torch.view_as_complex(x.view(12, 2)),
    "imag": lambda x: torch.view_as_complex(x.view(12, 2)).conj().imag,
    "detach": lambda x: x.detach(),
}


@pytest.mark.parametrize("mode", [contextlib.nullcontext, torch.inference_mode])
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_writing_through_a_view(view, mode):
    expected = torch.arange(24.0).view(2, 3, 4)
    got = mpsx(expected)
    versions_apart = got._version - expected._version
    with mode():
        ours, theirs = view(got), view(expected)
        assert (ours.stride(), ours.storage_offset()) == (theirs.stride(), theirs.storage_offset())
        assert ours.untyped_storage() is got.untyped_storage()
        for tensor in (ours, theirs):
            tensor.neg_().mul_(2)
    assert_same(got, expected)
    assert got._version - expected._version == versions_apart


def test_growing_keeps_the_values_and_the_views():
    whole = torch.arange(4.0, device="mpsx")
    tail = whole[2:]
    whole.resize_(100_000)
    whole[4:] = 7
    tail.add_(10)
    assert whole[:6].tolist() == [0, 1, 12, 13, 7, 7]
    assert whole.untyped_storage().nbytes() == 400_000
    assert whole.resize_(2).untyped_storage().nbytes() == 400_000


def test_resize_takes_a_memory_format():
    grown = torch.empty(0, device="mpsx").resize_(2, 3, 4, 5, memory_format=torch.channels_last)
    assert grown.stride() == (60, 1, 15, 3)
    assert torch.empty(0, device="mpsx").resize_as_(grown).shape == grown.shape


@pytest.mark.parametrize("operator", [torch.maximum, torch.add])
def test_an_empty_out_grows(operator):
    out = torch.empty(0, device="mpsx")
    values = torch.arange(6.0).view(2, 3)
    assert operator(mpsx(values), mpsx(values.flip(0)), out=out) is out
    assert_same(out, operator(values, values.flip(0)))


def test_an_out_that_grew_before_an_error_is_still_valid():
    out = torch.empty(0, device="mpsx")
    with pytest.raises(RuntimeError, match="not positive-definite"):
        torch.linalg.cholesky(-torch.eye(50, device="mpsx"), out=out)
    assert out.numel() * 4 <= out.untyped_storage().nbytes()
    assert out.fill_(1).sum().item() == out.numel()


def test_set_shares_the_storage():
    source, target = torch.arange(6.0, device="mpsx"), torch.empty(0, device="mpsx")
    assert target.set_(source).is_set_to(source)
    target.set_(source.untyped_storage(), 1, (2,), (3,)).zero_()
    assert source.tolist() == [0, 0, 2, 3, 0, 5]
    assert target.set_().untyped_storage().nbytes() == 0
    with pytest.raises(RuntimeError, match="storage"):
        target.set_(torch.ones(2).untyped_storage())


def test_a_storage_can_be_freed_and_refilled():
    """As FSDP does."""
    tensor = torch.ones(1000, device="mpsx")
    before = torch.mpsx.memory_allocated()
    tensor.untyped_storage().resize_(0)
    assert torch.mpsx.memory_allocated() <= before - 4000
    with pytest.raises(RuntimeError, match="storage"):
        tensor.sum()
    tensor.untyped_storage().resize_(4000)
    assert tensor.fill_(2).sum().item() == 2000


def test_shape_changes_in_place():
    values = torch.arange(6.0, device="mpsx").view(2, 3).clone()
    assert values.t_().unsqueeze_(0).tolist() == [[[0, 3], [1, 4], [2, 5]]]
