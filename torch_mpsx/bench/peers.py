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


def reduction(name: str, dim: int | None, data: torch.Tensor) -> Peers:
    if data.dtype == torch.bfloat16:
        return {}
    libraries = ["numpy"]
    # These two have no half. A NaN-skipping sum serves as well for data with no NaN.
    if name != "argmin" and data.dtype != torch.half:
        libraries += [lib for lib in ("bottleneck", "numbagg") if importlib.util.find_spec(lib)]
    return {
        library: partial(
            getattr(importlib.import_module(library), name if library == "numpy" else "nansum"),
            data.numpy(),
            axis=dim,
        )
        for library in libraries
    }


def elementwise(name: str, scalar: float | None, *operands: torch.Tensor) -> Peers:
    first = operands[0]
    # NumPy has no truncating division of integers.
    if first.dtype == torch.bfloat16 or (name == "trunc" and not first.is_floating_point()):
        return {}
    arrays: list[Any] = [operand.numpy() for operand in operands]
    arrays += [] if scalar is None else [scalar]
    if name == "trunc":
        return {"numpy": lambda: np.trunc(np.divide(*arrays))}
    numpy_name = {"floor": "floor_divide", "div": "divide", "mul": "multiply", "sub": "subtract"}
    return {"numpy": partial(getattr(np, numpy_name.get(name, name)), *arrays)}


def segments(reduce: str, data: torch.Tensor, lengths: torch.Tensor) -> Peers:
    starts = lengths.cumsum(0) - lengths
    peers: Peers = {}
    if reduce in ("sum", "mean", "max"):
        rows = data.reshape(len(data), -1)
        peers["embedding_bag"] = partial(
            F.embedding_bag, torch.arange(len(data)), rows, starts, mode=reduce
        )
    ufunc = {"sum": np.add, "max": np.maximum, "prod": np.multiply}.get(reduce)
    if ufunc and data.dtype != torch.bfloat16:
        peers["numpy"] = partial(ufunc.reduceat, data.numpy(), starts.numpy())
    return peers
