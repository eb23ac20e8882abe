"""mpsx for Lightning without the launcher: `Trainer(strategy=MpsxStrategy())`."""

from typing import Any

import torch
from lightning.pytorch.accelerators import Accelerator
from lightning.pytorch.strategies import SingleDeviceStrategy

from torch_mpsx import device as mpsx


class MpsxAccelerator(Accelerator):
    def setup_device(self, device: torch.device) -> None:
        if device.type != "mpsx":
            raise ValueError(
                f"Lightning chose the device '{device}'. "
                "Pass strategy=torch_mpsx.lightning.MpsxStrategy() to the Trainer."
            )
        mpsx.set_device(device)

    def teardown(self) -> None:
        mpsx.empty_cache()

    def get_device_stats(self, device: Any) -> dict[str, Any]:
        return dict(mpsx.memory_stats(device))

    @staticmethod
    def parse_devices(devices: int | str | list[int]) -> list[int]:
        return devices if isinstance(devices, list) else list(range(int(devices)))

    @staticmethod
    def get_parallel_devices(devices: list[int]) -> list[torch.device]:
        return [torch.device("mpsx", index) for index in devices]

    @staticmethod
    def auto_device_count() -> int:
        return 1

    @staticmethod
    def is_available() -> bool:
        return mpsx.is_available()

    @staticmethod
    def name() -> str:
        return "mpsx"


class MpsxStrategy(SingleDeviceStrategy):
    """Lightning's own choice of strategy puts an accelerator that it does not know on the CPU."""

    def __init__(self, index: int = 0) -> None:
        super().__init__(torch.device("mpsx", index), MpsxAccelerator())
