"""Gives mpsx tensors the communication backend of the base, in every process group."""

import atexit
import functools
import sys
import time
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from torch_mpsx import _C
from torch_mpsx._patch import Function, rewrite_arguments, wraps
from torch_mpsx.device.devices import index_of


def carrier() -> str:
    """The device type whose backend moves mpsx tensors. None takes MPS tensors."""
    return "cuda" if _C.base_type() == "cuda" else "cpu"


def install() -> None:
    _adapt_data_parallel()
    if torch.distributed.is_available():
        _adapt_process_groups(torch.distributed.distributed_c10d)


@functools.cache
def _let_gloo_finish_at_exit() -> None:
    """Its threads free a finished collective later, and need the GIL to do it. One that asks for
    the GIL after Python has begun to shut down aborts the process."""
    atexit.register(time.sleep, 0.1)


def _adapt_process_groups(c10d: Any) -> None:
    defaults = c10d.Backend.default_device_backend_map
    defaults["mpsx"] = defaults[carrier()]

    @wraps(c10d.BackendConfig, "__init__")
    def _(original: Function, config: Any, backend: str) -> None:
        original(config, backend)
        _let_gloo_finish_at_exit()
        backends = config.device_backend_map
        if shared := backends.get("mpsx") or backends.get(carrier()):
            backends.setdefault(carrier(), shared)
            backends.setdefault("mpsx", shared)

    # Under torchrun, several indices may mean one device.
    @wraps(torch.nn.parallel.DistributedDataParallel, "__init__")
    def _(original: Function, wrapper: Any, /, *args: Any, **kwargs: Any) -> None:
        original(wrapper, *args, **kwargs)
        if wrapper.device_type == "mpsx" and wrapper.device_ids:
            wrapper.device_ids = [index_of(index) for index in wrapper.device_ids]

    # A backend would compare the device that it is bound to with those of the aliases.
    rewrite_arguments(
        c10d,
        "_new_process_group_helper",
        device_id=lambda device: None if device and device.type == "mpsx" else device,
    )


def _adapt_data_parallel() -> None:
    """DataParallel can scatter only CUDA tensors, so here its module gets the whole batch."""

    @wraps(torch.nn.DataParallel, "__init__")
    def _(original: Function, wrapper: Any, /, module: Any, *args: Any, **kwargs: Any) -> None:
        found = sys.modules[torch.nn.DataParallel.__module__]._get_available_device_type()
        if found != "mpsx" and _device_of(module) is None:
            original(wrapper, module, *args, **kwargs)
        else:
            torch.nn.Module.__init__(wrapper)
            wrapper.module, wrapper.device_ids = module, []

    @wraps(torch.nn.DataParallel, "forward")
    def _(original: Function, wrapper: Any, /, *args: Any, **kwargs: Any) -> Any:
        if device := _device_of(wrapper.module):
            args, kwargs = tree_map_only(torch.Tensor, lambda x: x.to(device), (args, kwargs))
            return wrapper.module(*args, **kwargs)
        return original(wrapper, *args, **kwargs)


def _device_of(module: torch.nn.Module) -> torch.device | None:
    """None unless it is on mpsx."""
    first = next(module.parameters(), None)
    return first.device if first is not None and first.device.type == "mpsx" else None
