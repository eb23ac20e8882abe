"""Tells PyTorch about the device."""

import torch


def register() -> None:
    taken = torch._C._get_privateuse1_backend_name()
    if taken not in ("privateuseone", "mpsx"):
        raise ImportError(
            f"PyTorch has room for one out-of-tree device, and '{taken}' is already registered."
        )
    # Loading the extension registers kernels, so it has to wait for that check.
    from torch_mpsx import compat, device

    device.engines.start()
    torch.utils.rename_privateuse1_backend("mpsx")
    torch._register_device_module("mpsx", device)
    torch.utils.generate_methods_for_privateuse1_backend(for_storage=True)
    compat.install()
