"""Moving values to, from and within the device."""

import itertools

import pytest
import torch
from helpers import ALL_DTYPES, assert_same, laid_out, mpsx, shapes, small_integers
from hypothesis import given, settings
from hypothesis import strategies as st

DIRECTIONS = [("cpu", "mpsx"), ("mpsx", "cpu"), ("mpsx", "mpsx")]


@settings(max_examples=60)
@given(st.data(), shapes(max_elements=5000), st.sampled_from(ALL_DTYPES))
def test_copy_between_any_layouts(data, shape, dtype):
    source = data.draw(laid_out(small_integers(shape, dtype)))
    target = data.draw(laid_out(torch.zeros(shape, dtype=dtype), may_expand=False))
    assert_same(mpsx(target).copy_(source), source)
    assert_same(mpsx(target).copy_(mpsx(source)), source)
    assert torch.equal(target.copy_(mpsx(source)), source)


@pytest.mark.filterwarnings("ignore:Casting complex")
def test_copy_converts_between_all_dtypes():
    for (start, end), old, new in itertools.product(DIRECTIONS, ALL_DTYPES, ALL_DTYPES):
        values = small_integers((3, 5), old, low=0)
        moved = values.to(start).to(end, new)
        assert moved.device.type == end
        assert torch.equal(moved.cpu(), values.to(new))


@pytest.mark.parametrize(("start", "end"), DIRECTIONS)
def test_conjugate_and_negative_views(start, end):
    values = torch.tensor([1 + 2j, 3 - 4j], device=start)
    assert values.conj().to(end, copy=True).tolist() == [1 - 2j, 3 + 4j]
    assert values.conj().imag.to(end, copy=True).tolist() == [-2, 4]
    target = torch.zeros(2, dtype=torch.complex64, device=end)
    target.conj().copy_(values)
    assert target.tolist() == [1 - 2j, 3 + 4j]


def test_a_copy_shares_nothing():
    values = torch.ones(3)
    there = values.to("mpsx", non_blocking=True)
    back = there.cpu()
    there.fill_(2)
    assert (values.tolist(), there.tolist(), back.tolist()) == ([1] * 3, [2] * 3, [1] * 3)
    assert there.to("mpsx") is there
    assert there.mpsx() is there
    assert values.mpsx().is_mpsx
    assert not values.is_mpsx


def test_memory_format_is_kept():
    values = torch.randn(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    assert values.to("mpsx").stride() == values.to("mpsx").cpu().stride() == values.stride()


def test_overlapping_copy_is_refused():
    values = torch.arange(6.0, device="mpsx")
    with pytest.raises(RuntimeError, match="single memory location"):
        values[1:].copy_(values[:-1])


def test_lazy_clone_leaves_its_source_alone():
    source = mpsx([1.0, 2.0])
    clone = source._lazy_clone().neg_()
    source.add_(10)
    assert (source.tolist(), clone.tolist()) == ([11, 12], [-1, -2])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("pack", "unpack"),
    [
        (torch.Tensor.to_sparse, torch.Tensor.to_dense),
        (torch.Tensor.to_sparse_csr, torch.Tensor.to_dense),
        (lambda x: torch.nested.nested_tensor(list(x)), lambda x: x.to_padded_tensor(0)),
        (lambda x: torch.quantize_per_tensor(x, 0.5, 0, torch.qint8), torch.dequantize),
    ],
    ids=["coo", "csr", "nested", "quantized"],
)
def test_other_kinds_of_tensor_move_both_ways(pack, unpack):
    values = torch.tensor([[0.0, 1.5], [-2.0, 0.0]])
    assert_same(unpack(pack(values).to("mpsx")), values)
    assert torch.equal(unpack(pack(mpsx(values)).cpu()), values)


def test_numpy_goes_through_the_cpu():
    values = mpsx([1, 2])
    assert values.numpy(force=True).tolist() == [1, 2]
    with pytest.raises(TypeError, match=r"Use Tensor.cpu\(\)"):
        values.numpy()
    assert_same(torch.as_tensor(values.cpu().numpy(), device="mpsx"), torch.tensor([1, 2]))


@pytest.mark.parametrize(
    ("make", "text"),
    [
        (lambda: mpsx([1.5, 2.0]), "tensor([1.5000, 2.0000], device='mpsx:0')"),
        (lambda: mpsx(3, dtype=torch.int8), "tensor(3, device='mpsx:0', dtype=torch.int8)"),
        (lambda: mpsx([1j]).conj(), "tensor([0.-1.j], device='mpsx:0')"),
        (lambda: mpsx([]), "tensor([], device='mpsx:0')"),
        (
            lambda: torch.arange(2000, device="mpsx"),
            "tensor([   0,    1,    2,  ..., 1997, 1998, 1999], device='mpsx:0')",
        ),
    ],
)
def test_printing(make, text):
    assert repr(make()) == text
