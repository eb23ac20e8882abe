"""`torch.mpsx`. It mirrors `torch.cuda`, and adds `engine` and `routes`."""

from torch_mpsx.device.devices import (
    current_device,
    device,
    device_count,
    get_amp_supported_dtype,
    get_device_name,
    init,
    is_available,
    is_bf16_supported,
    is_initialized,
    set_device,
    synchronize,
)
from torch_mpsx.device.engines import engine
from torch_mpsx.device.memory import (
    current_allocated_memory,
    driver_allocated_memory,
    empty_cache,
    max_memory_allocated,
    max_memory_reserved,
    mem_get_info,
    memory_allocated,
    memory_reserved,
    memory_stats,
    memory_summary,
    recommended_max_memory,
    reset_accumulated_memory_stats,
    reset_peak_memory_stats,
    set_per_process_memory_fraction,
)
from torch_mpsx.device.random import (
    get_rng_state,
    get_rng_state_all,
    initial_seed,
    manual_seed,
    manual_seed_all,
    seed,
    seed_all,
    set_rng_state,
    set_rng_state_all,
)
from torch_mpsx.device.route_counts import Routes, routes
from torch_mpsx.device.streams import (
    Event,
    Stream,
    current_stream,
    default_stream,
    set_stream,
    stream,
)

__all__ = [
    "Event",
    "Routes",
    "Stream",
    "current_allocated_memory",
    "current_device",
    "current_stream",
    "default_stream",
    "device",
    "device_count",
    "driver_allocated_memory",
    "empty_cache",
    "engine",
    "get_amp_supported_dtype",
    "get_device_name",
    "get_rng_state",
    "get_rng_state_all",
    "init",
    "initial_seed",
    "is_available",
    "is_bf16_supported",
    "is_initialized",
    "manual_seed",
    "manual_seed_all",
    "max_memory_allocated",
    "max_memory_reserved",
    "mem_get_info",
    "memory_allocated",
    "memory_reserved",
    "memory_stats",
    "memory_summary",
    "recommended_max_memory",
    "reset_accumulated_memory_stats",
    "reset_peak_memory_stats",
    "routes",
    "seed",
    "seed_all",
    "set_device",
    "set_per_process_memory_fraction",
    "set_rng_state",
    "set_rng_state_all",
    "set_stream",
    "stream",
    "synchronize",
]

# torch.utils.checkpoint saves a device's random state only if it finds this set.
_initialized = True
# torch calls this before it makes the first mpsx tensor.
_lazy_init = init


def _is_in_bad_fork() -> bool:
    """torch.manual_seed asks this before it seeds the device."""
    return False
