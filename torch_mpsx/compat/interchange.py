"""The ways for a tensor to leave: checkpoints, other processes and DLPack."""

import functools
from multiprocessing.reduction import ForkingPickler
from typing import Any

import torch
from torch.multiprocessing import reductions
from torch.utils.dlpack import DLDeviceType

from torch_mpsx import _C
from torch_mpsx._patch import Function, wraps

# The deserializer of MPS, at priority 21, takes any location that starts with "mps". No two may
# share a priority.
DESERIALIZER_PRIORITY = 19


def install() -> None:
    torch.serialization.register_package(
        DESERIALIZER_PRIORITY,
        functools.partial(torch.serialization._backend_tag, "mpsx"),
        functools.partial(torch.serialization._deserialize, "mpsx"),
    )
    wraps(torch.Tensor, "_reduce_ex_internal")(_reduce_tensor)
    wraps(torch.Tensor, "__dlpack_device__")(_dlpack_device)
    wraps(torch.UntypedStorage, "share_memory_")(_share_memory)
    wraps(torch.UntypedStorage, "is_shared")(_is_shared)
    ForkingPickler.register(torch.UntypedStorage, _send_storage)


def _reduce_tensor(original: Function, tensor: torch.Tensor, protocol: int) -> Any:
    """torch saves a sparse tensor as a CPU one to be moved, in the old format before it is read."""
    if tensor.device.type != "mpsx" or tensor.layout in (torch.strided, torch.jagged):
        return original(tensor, protocol)
    if _C.base_type() == "mps":
        # MPS lacks some layouts and dtypes.
        rebuild, (layout, parts) = original(tensor.detach().cpu(), protocol)
        moved = (x.to(tensor.device) if isinstance(x, torch.Tensor) else x for x in parts)
        return rebuild, (layout, tuple(moved))
    rebuild, (layout, parts) = original(_C.to_base([tensor])[0], protocol)
    return rebuild, (layout, tuple(_C.to_mpsx(parts)))


def _dlpack_device(original: Function, tensor: torch.Tensor) -> Any:
    if tensor.device.type == "mpsx":
        return DLDeviceType.kDLExtDev, tensor.device.index
    return original(tensor)


def _bytes_of(storage: torch.UntypedStorage) -> torch.Tensor:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


def _on_base(storage: torch.UntypedStorage) -> torch.Tensor:
    alias: torch.Tensor = _C.to_base([_bytes_of(storage)])[0]
    return alias


def _share_memory(original: Function, storage: torch.UntypedStorage) -> Any:
    if storage.device.type != "mpsx" or _C.base_type() != "cpu":
        return original(storage)
    whole = _bytes_of(storage)
    _C.to_base([whole])[0].share_memory_()
    _C.follow_base_storage(whole)
    return storage


def _is_shared(original: Function, storage: torch.UntypedStorage) -> Any:
    return _on_base(storage).is_shared() if storage.device.type == "mpsx" else original(storage)


def _send_storage(storage: torch.UntypedStorage) -> Any:
    """The other process gets the same memory, by the base's means. MPS has none, so a copy."""
    if storage.device.type != "mpsx":
        return reductions.reduce_storage(storage)
    if _C.base_type() == "mps":
        return _receive_storage, (_bytes_of(storage).cpu(),)
    return _receive_storage, (_on_base(storage.share_memory_()),)


def _receive_storage(sent: torch.Tensor) -> torch.UntypedStorage:
    received: torch.Tensor = _C.to_mpsx([sent])[0].to("mpsx")
    return received.untyped_storage()
