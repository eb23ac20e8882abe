"""Which engine the process runs on."""

import ctypes
import functools
import os
import platform
import sys
from pathlib import Path

import torch

from torch_mpsx import _C


@functools.cache
def engine() -> str:
    """The engine's name. The MPSX_ENGINE variable chooses it, when the package is imported."""
    if chosen := os.environ.get("MPSX_ENGINE"):
        return chosen
    if (platform.system(), platform.machine()) == ("Darwin", "arm64"):
        return "metal"
    return "cuda" if _nvidia_gpus() else "host"


def _nvidia_gpus() -> int:
    """Unlike torch.cuda.is_available(), this does not initialise CUDA, so a fork still works."""
    return torch.cuda.device_count() if torch.version.cuda else 0


def find_nvrtc(major: str) -> str:
    """The copy in NVIDIA's wheels, which torch depends on, or else the name of the system's."""
    name = f"libnvrtc.so.{major}"
    for root in sys.path:
        for path in Path(root).glob(f"nvidia/*/lib/{name}"):
            # NVRTC loads this one by its name alone.
            for builtins in path.parent.glob(f"libnvrtc-builtins.so.{major}.*"):
                ctypes.CDLL(str(builtins))
            return str(path)
    return name


def _start(name: str) -> None:
    if name != "cuda":
        return _C.start_engine(name, 1, "")
    if torch.version.cuda is None:
        raise RuntimeError("this torch was built without CUDA")
    if not (gpus := _nvidia_gpus()):
        raise RuntimeError("there is no NVIDIA GPU")
    _C.start_engine(name, gpus, find_nvrtc(torch.version.cuda.partition(".")[0]))


def start() -> None:
    try:
        _start(engine())
    except RuntimeError as error:
        raise RuntimeError(
            f"The mpsx engine '{engine()}' cannot start: {error}. "
            "MPSX_ENGINE=host chooses the engine that runs on the CPU."
        ) from None
