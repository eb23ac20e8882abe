"""Makes torch.cuda and torch.mps answer for mpsx.

Only scripts and libraries get those answers. torch itself would go on to call a driver that is not
there, so it is told the truth. The base's own module is left alone: it already speaks of the same
streams, generators and memory.
"""

import functools
import sys
from types import ModuleType, SimpleNamespace
from typing import Any

import torch

from torch_mpsx import _C, device
from torch_mpsx._patch import Function, constructor, when_imported, wraps
from torch_mpsx.launcher.arguments import REDIRECTED, redirected

# Scripts take 8.0 to mean that bfloat16 works.
CAPABILITY = (8, 0)
# Offered both, these would pick MPS, and then turn off what MPS cannot do.
PREFER_CUDA = ("accelerate", "lightning", "lightning_fabric", "pytorch_lightning", "transformers")
TENSOR_TYPES = [
    "Float",
    "Double",
    "Half",
    "BFloat16",
    "Long",
    "Int",
    "Short",
    "Char",
    "Byte",
    "Bool",
]


def install() -> None:
    for kind in REDIRECTED:
        _answer_as_tensor_attribute(f"is_{kind}")
    when_imported("torch._dynamo.variables.tensor", _answer_while_tracing)
    if _C.base_type() != "cuda":
        for module in (torch.cuda, torch.cuda.memory, torch.cuda.random):
            _mirror(module)
        _complete_cuda()
    if _C.base_type() != "mps":
        _mirror(torch.mps)
        # For MPS, 0 means no limit, and more than 1 is allowed.
        _answer(
            torch.mps,
            "set_per_process_memory_fraction",
            lambda fraction: device.set_per_process_memory_fraction(min(fraction, 1) or 1),
        )
        for name in ("is_available", "is_built", "is_macos_or_newer", "is_macos13_or_newer"):
            _answer(torch.backends.mps, name, lambda *_, **__: True, PREFER_CUDA)


def _gets_the_truth(depth: int, packages: tuple[str, ...] = ()) -> bool:
    """About the caller of the function that is `depth` calls up."""
    module = sys._getframe(depth + 1).f_globals.get("__name__", "")
    # That part of torch.compile asks on the script's behalf.
    if module.startswith("torch._dynamo.variables"):
        return False
    return module.partition(".")[0] in ("torch", "torch_mpsx", *packages)


def _answer(module: ModuleType, name: str, ours: Function, but_not: tuple[str, ...] = ()) -> None:
    if not hasattr(module, name):
        return

    @wraps(module, name)
    def _(original: Function, /, *args: Any, **kwargs: Any) -> Any:
        if _gets_the_truth(2, but_not):
            return original(*args, **kwargs)
        return _call_redirected(ours, *args, **kwargs)


def _call_redirected(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    return function(*map(redirected, args), **{k: redirected(v) for k, v in kwargs.items()})


def _answer_as_tensor_attribute(name: str) -> None:
    original = getattr(torch.Tensor, name)

    def answer(tensor: torch.Tensor) -> bool:
        return original.__get__(tensor) or (not _gets_the_truth(1) and tensor.device.type == "mpsx")

    setattr(torch.Tensor, name, property(answer))


def _answer_while_tracing(variables: Any) -> None:
    """torch.compile must take the same branch at `if x.is_cuda` as the plain function does."""

    def answer(tensor: Any, translator: object, kind: str) -> Any:
        if tensor.device is None:
            return None
        return torch._dynamo.variables.ConstantVariable.create(tensor.device.type in (kind, "mpsx"))

    for kind in REDIRECTED:
        method = functools.partialmethod(answer, kind=kind)
        setattr(variables.TensorVariable, f"method_attr_is_{kind}", method)


def _mirror(module: ModuleType) -> None:
    for name in device.__all__:
        ours = getattr(device, name)
        if not isinstance(ours, type):
            _answer(module, name, ours, PREFER_CUDA if module is torch.mps else ())
        elif hasattr(module, name):
            make = functools.partial(_call_redirected, ours)
            setattr(module, name, constructor(name, ours, make))


def _properties(index: Any = None) -> SimpleNamespace:
    return SimpleNamespace(
        name=device.get_device_name(index),
        total_memory=device.mem_get_info(index)[1],
        major=CAPABILITY[0],
        minor=CAPABILITY[1],
        multi_processor_count=torch.get_num_threads(),
    )


class _LegacyType(type):
    """Such as torch.cuda.FloatTensor."""

    def __call__(cls, *args: Any) -> Any:
        on_cpu = getattr(torch, cls.__name__.rpartition(".")[2])
        return on_cpu(*(x.cpu() if isinstance(x, torch.Tensor) else x for x in args)).to("mpsx")

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, torch.Tensor) and value.type() == cls.__name__


def _complete_cuda() -> None:
    """What torch.cuda has and torch.mpsx has not."""
    answers: dict[str, Function] = {
        "get_device_properties": lambda device=None: _properties(device),
        "get_device_capability": lambda device=None: CAPABILITY,
        "is_current_stream_capturing": lambda: False,
        "reset_max_memory_allocated": device.reset_peak_memory_stats,
        "reset_max_memory_cached": device.reset_peak_memory_stats,
        "memory_cached": device.memory_reserved,
        "max_memory_cached": device.max_memory_reserved,
        "ipc_collect": lambda: None,
    }
    for name, answer in answers.items():
        _answer(torch.cuda, name, answer)
    _answer(torch.backends.cuda, "is_built", lambda: True)
    # Marks for NVIDIA's profilers, which torch.cuda.nvtx.range also calls.
    for name in ("range_push", "range_pop", "mark"):
        wraps(torch.cuda.nvtx, name)(lambda *_: 0)
    for prefix in TENSOR_TYPES:
        name = f"{prefix}Tensor"
        # Tensor.type reads the class's name.
        setattr(torch.cuda, name, _LegacyType(f"torch.mpsx.{name}", (), {}))
