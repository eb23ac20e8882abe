"""What a user could pick instead of torch's own operator. Each is used only if it is installed."""

import importlib
import importlib.util
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

Peers = dict[str, Callable[[], object]]


def _array_library(data: torch.Tensor) -> Any:
    """NumPy or CuPy, if it is installed and can take this tensor."""
    name = {"cpu": "numpy", "cuda": "cupy"}.get(data.device.type)
    is_usable = name and data.dtype != torch.bfloat16 and importlib.util.find_spec(name)
    return importlib.import_module(name) if name and is_usable else None


def reduction(name: str, dim: int | None, data: torch.Tensor) -> Peers:
    if not (arrays := _array_library(data)):
        return {}
    array = arrays.from_dlpack(data)
    peers: Peers = {arrays.__name__: partial(getattr(arrays, name), array, axis=dim)}
    # These two have no half. A NaN-skipping sum serves as well for data with no NaN.
    if name != "argmin" and data.dtype != torch.half and data.is_cpu:
        for library in filter(importlib.util.find_spec, ("bottleneck", "numbagg")):
            peers[library] = partial(importlib.import_module(library).nansum, array, axis=dim)
    return peers


def elementwise(name: str, scalar: float | None, *operands: torch.Tensor) -> Peers:
    arrays = _array_library(operands[0])
    # They have no truncating division of integers.
    if not arrays or (name == "trunc" and not operands[0].is_floating_point()):
        return {}
    arguments = [*map(arrays.from_dlpack, operands), *([] if scalar is None else [scalar])]
    if name == "trunc":
        return {arrays.__name__: lambda: arrays.trunc(arrays.divide(*arguments))}
    renamed = {"floor": "floor_divide", "div": "divide", "mul": "multiply", "sub": "subtract"}
    return {arrays.__name__: partial(getattr(arrays, renamed.get(name, name)), *arguments)}


def segments(reduce: str, data: torch.Tensor, lengths: torch.Tensor) -> Peers:
    starts = lengths.cumsum(0) - lengths
    peers: Peers = {}
    if reduce in ("sum", "mean", "max"):
        rows = data.reshape(len(data), -1)
        peers["embedding_bag"] = partial(
            F.embedding_bag, torch.arange(len(data), device=data.device), rows, starts, mode=reduce
        )
    ufunc = {"sum": np.add, "max": np.maximum, "prod": np.multiply}.get(reduce)
    if ufunc and data.dtype != torch.bfloat16 and data.is_cpu:
        peers["numpy"] = partial(ufunc.reduceat, data.numpy(), starts.numpy())
    return peers
