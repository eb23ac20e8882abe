"""The allocator's statistics and controls. torch.accelerator reports the same numbers."""

from collections.abc import Callable
from typing import TypeVar

import torch
from torch.accelerator import memory as _memory

from torch_mpsx import _C
from torch_mpsx.device.devices import DeviceLike, index_of

_Result = TypeVar("_Result")


def _of_device(ask: Callable[[int], _Result]) -> Callable[..., _Result]:
    def answer(device: DeviceLike = None) -> _Result:
        return ask(index_of(device))

    return answer


def empty_cache() -> None:
    _memory.empty_cache()


memory_stats = _of_device(_memory.memory_stats)
memory_allocated = _of_device(_memory.memory_allocated)
max_memory_allocated = _of_device(_memory.max_memory_allocated)
memory_reserved = _of_device(_memory.memory_reserved)
max_memory_reserved = _of_device(_memory.max_memory_reserved)
reset_peak_memory_stats = _of_device(_memory.reset_peak_memory_stats)
reset_accumulated_memory_stats = _of_device(_memory.reset_accumulated_memory_stats)
mem_get_info = _of_device(_memory.get_memory_info)

# The names that torch.mps has.
current_allocated_memory = memory_allocated
driver_allocated_memory = memory_reserved


def recommended_max_memory() -> int:
    return mem_get_info()[1]


def memory_summary(device: DeviceLike = None, abbreviated: bool = False) -> str:
    stats = memory_stats(device)
    lines = [f"{'mpsx memory, MiB':<16}{'now':>12}{'peak':>12}"]
    for kind in ("allocated", "reserved"):
        now, peak = (stats.get(f"{kind}_bytes.all.{when}", 0) for when in ("current", "peak"))
        lines.append(f"{kind:<16}{now / 2**20:>12.1f}{peak / 2**20:>12.1f}")
    return "\n".join(lines)


def set_per_process_memory_fraction(fraction: float, device: DeviceLike = None) -> None:
    """Past this share of the device's memory, allocating raises torch.OutOfMemoryError."""
    index = index_of(device)
    if not 0 <= fraction <= 1:
        raise ValueError(f"Invalid fraction value: {fraction}. Allowed range: 0~1")
    if _C.base_type() == "cuda":
        torch.cuda.set_per_process_memory_fraction(float(fraction), index)
    elif _C.base_type() == "mps":
        torch.mps.set_per_process_memory_fraction(float(fraction))
    else:
        _C.set_host_memory_fraction(fraction)
