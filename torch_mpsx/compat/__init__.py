"""Teaches mpsx to the parts of PyTorch's Python that have a closed list of devices."""

from typing import Any

import torch

from torch_mpsx import _C
from torch_mpsx._patch import rewrite_arguments, when_imported
from torch_mpsx.compat import distributed, interchange, profiler


def install() -> None:
    interchange.install()
    distributed.install()
    profiler.install()
    when_imported("torch._inductor.compile_fx", _adapt_inductor)
    when_imported("torch.nn.modules.linear_cross_entropy_options", _adapt_chunked_loss)
    if _C.base_type() == "cpu":
        when_imported("torch.optim.optimizer", _default_to_single_tensors)


def _default_to_single_tensors(optimizer: Any) -> None:
    """Foreach saves kernel launches. With none to save, it only costs time and memory."""
    devices = [
        name for name in optimizer._get_foreach_kernels_supported_devices() if name != "mpsx"
    ]

    def without_mpsx() -> list[str]:
        return devices

    optimizer._get_foreach_kernels_supported_devices = without_mpsx


def _adapt_chunked_loss(options: Any) -> None:
    """On a device that it does not know, it accumulates half precision in half precision."""
    if hasattr(options.LinearCrossEntropyOptions, "_adjust"):
        rewrite_arguments(
            options.LinearCrossEntropyOptions,
            "_adjust",
            device=lambda device: (
                torch.device("cpu") if device and device.type == "mpsx" else device
            ),
        )


def _adapt_inductor(compile_fx: object) -> None:
    from torch_mpsx.compat import inductor

    inductor.install(compile_fx)
