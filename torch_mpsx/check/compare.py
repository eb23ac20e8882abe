"""Decides whether a result on mpsx is as good as the CPU's."""

from collections.abc import Callable
from typing import Any

import torch
from torch.testing._comparison import default_tolerances
from torch.utils._pytree import tree_leaves


class Mismatch(AssertionError):
    pass


def copy_to_cpu(value: Any, widen: bool = False) -> Any:
    """A deep copy on the CPU, with the same strides and offsets, or else in double precision."""
    if isinstance(value, torch.Tensor):
        return _copy_tensor(value, widen).requires_grad_(value.requires_grad)
    if type(value) in (list, tuple):
        return type(value)(copy_to_cpu(item, widen) for item in value)
    if isinstance(value, dict):
        return {key: copy_to_cpu(item, widen) for key, item in value.items()}
    if isinstance(value, torch.dtype) and widen:
        return _widest(value)
    if isinstance(value, (str, torch.device)) and str(value).startswith("mpsx"):
        return "cpu"
    return value


def _widest(dtype: torch.dtype) -> torch.dtype:
    if dtype.is_complex:
        return torch.complex128
    return torch.float64 if dtype.is_floating_point else dtype


def _copy_tensor(tensor: torch.Tensor, widen: bool) -> torch.Tensor:
    tensor = tensor.detach()
    if widen or tensor.layout != torch.strided:
        return tensor.to("cpu", _widest(tensor.dtype) if widen else tensor.dtype, copy=True)
    storage = tensor.untyped_storage()
    copy = torch.empty(0, dtype=tensor.dtype).set_(
        torch.UntypedStorage(storage.nbytes()).copy_(storage),
        tensor.storage_offset(),
        tensor.shape,
        tensor.stride(),
    )
    torch._C._set_conj(copy, tensor.is_conj())
    torch._C._set_neg(copy, tensor.is_neg())
    return copy


def compare(ours: Any, theirs: Any, exact: Callable[[], Any] | None) -> None:
    """`exact` gives the double-precision result. If it is None, values are not compared."""
    our_leaves, their_leaves = tree_leaves(ours), tree_leaves(theirs)
    if len(our_leaves) != len(their_leaves):
        raise Mismatch(f"{len(our_leaves)} results, but the CPU has {len(their_leaves)}")
    for position, (got, expected) in enumerate(zip(our_leaves, their_leaves, strict=True)):
        if not (isinstance(got, torch.Tensor) and isinstance(expected, torch.Tensor)):
            if repr(got) != repr(expected) and got != expected:
                raise Mismatch(f"{got!r}, but the CPU has {expected!r}")
            continue
        if _form(got) != _form(expected):
            raise Mismatch(f"{_form(got)}, but the CPU has {_form(expected)}")
        if exact is None:
            continue
        got = got.detach().cpu()
        try:
            torch.testing.assert_close(got, expected.detach(), equal_nan=True)
        except AssertionError:
            if not _is_no_worse(got, expected.detach(), tree_leaves(exact())[position].detach()):
                raise


def compare_rounded(ours: Any, exact: Any) -> None:
    """With only the double-precision result to go by."""
    for got, expected in zip(tree_leaves(ours), tree_leaves(exact), strict=True):
        if isinstance(got, torch.Tensor):
            torch.testing.assert_close(got.cpu(), expected.to(got.dtype), equal_nan=True)
        elif got != expected:
            raise Mismatch(f"{got!r}, but the CPU has {expected!r}")


def _form(tensor: torch.Tensor) -> tuple[object, ...]:
    """All but the values. A stride matters only where there is a second element to step to."""
    strides = None
    if tensor.layout == torch.strided and tensor.numel() > 0:
        strides = [
            step for size, step in zip(tensor.shape, tensor.stride(), strict=True) if size > 1
        ]
    return tensor.dtype, tensor.layout, tuple(tensor.shape), strides, tensor.requires_grad


def _is_no_worse(ours: torch.Tensor, theirs: torch.Tensor, exact: torch.Tensor) -> bool:
    """Whether each element agrees with the CPU's, or with the exact one, or is nearer to it."""
    if not (ours.is_floating_point() or ours.is_complex()):
        return False
    rtol, atol = default_tolerances(ours)
    wide = _widest(ours.dtype)
    rounded = exact.to(ours.dtype).to(wide)
    ours, theirs, exact = ours.to(wide), theirs.to(wide), exact.to(wide)
    good = torch.isclose(ours, theirs, rtol, atol, equal_nan=True)
    good |= torch.isclose(ours, rounded, rtol, atol, equal_nan=True)
    good |= (ours - exact).abs() < (theirs - exact).abs()
    return bool(good.all())
