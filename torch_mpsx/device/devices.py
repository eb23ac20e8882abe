"""Finding, choosing and waiting for devices."""

import torch

from torch_mpsx import _C

DeviceLike = torch.device | str | int | None


def index_of(device: DeviceLike) -> int:
    """The device's index; the current device's, if it has none."""
    if isinstance(device, str):
        device = torch.device(device)
    if isinstance(device, torch.device):
        if device.type != "mpsx":
            raise ValueError(f"Expected an mpsx device, but got: {device}")
        device = device.index
    if device is None:
        return current_device()
    return _C.checked_index(torch.device("mpsx", device))


def is_available() -> bool:
    return True


def is_initialized() -> bool:
    return True


def init() -> None:
    """The first use of the device calls this."""
    # torch.cuda keeps seeds until it starts, and a later start would apply them in mid-run.
    if _C.base_type() == "cuda":
        torch.cuda.init()


def device_count() -> int:
    return _C.device_count()


def current_device() -> int:
    return torch.accelerator.current_device_index()


def set_device(device: DeviceLike) -> None:
    """A negative index changes nothing."""
    if not (isinstance(device, int) and device < 0):
        torch.accelerator.set_device_index(index_of(device))


class device:
    """Makes a device the current one inside a `with` block. A negative index changes nothing."""

    def __init__(self, device: DeviceLike) -> None:
        self.idx = device if isinstance(device, int) and device < 0 else index_of(device)
        self.prev_idx = -1

    def __enter__(self) -> None:
        self.prev_idx = current_device()
        set_device(self.idx)

    def __exit__(self, *exception: object) -> None:
        set_device(self.prev_idx)


def synchronize(device: DeviceLike = None) -> None:
    torch.accelerator.synchronize(index_of(device))


def get_device_name(device: DeviceLike = None) -> str:
    return f"mpsx {_C.device_name(index_of(device))}"


def is_bf16_supported(including_emulation: bool = True) -> bool:
    return True


def get_amp_supported_dtype() -> list[torch.dtype]:
    return [torch.float16, torch.bfloat16]
