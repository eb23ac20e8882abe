"""The allocator's statistics and controls. torch.accelerator reports the same numbers."""

from torch.accelerator import memory as _memory

from torch_mpsx import _C
from torch_mpsx.device.devices import DeviceLike, index_of

empty_cache = _memory.empty_cache
memory_stats = _memory.memory_stats
memory_allocated = _memory.memory_allocated
max_memory_allocated = _memory.max_memory_allocated
memory_reserved = _memory.memory_reserved
max_memory_reserved = _memory.max_memory_reserved
reset_peak_memory_stats = _memory.reset_peak_memory_stats
reset_accumulated_memory_stats = _memory.reset_accumulated_memory_stats
mem_get_info = _memory.get_memory_info

# The names that torch.mps has.
current_allocated_memory = memory_allocated
driver_allocated_memory = memory_reserved


def recommended_max_memory() -> int:
    return mem_get_info()[1]


def set_per_process_memory_fraction(fraction: float, device: DeviceLike = None) -> None:
    """Past this share of the device's memory, allocating raises torch.OutOfMemoryError."""
    index_of(device)
    if not 0 <= fraction <= 1:
        raise ValueError(f"Invalid fraction value: {fraction}. Allowed range: 0~1")
    _C.set_host_memory_fraction(fraction)
