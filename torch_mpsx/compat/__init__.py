"""Teaches mpsx to the parts of PyTorch's Python that have a closed list of devices."""

from typing import Any

import torch

from torch_mpsx._patch import rewrite_arguments, when_imported
from torch_mpsx.compat import distributed, interchange, profiler


def install() -> None:
    interchange.install()
    distributed.install()
    profiler.install()
    when_imported("torch._inductor.compile_fx", _adapt_inductor)
    when_imported("torch.nn.modules.linear_cross_entropy_options", _adapt_chunked_loss)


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
