"""Redirects "cuda" and "mps" wherever torch takes a device, or its name, as an argument."""

import sys
from typing import Any

import torch

from torch_mpsx import _C
from torch_mpsx._patch import Function, constructor, rewrite_arguments, when_imported, wraps
from torch_mpsx.compat import distributed, interchange
from torch_mpsx.device.devices import index_of

REDIRECTED = ("cuda", "mps")


def redirected(value: Any) -> Any:
    """The mpsx device for a CUDA or MPS one, as the same kind of value. Others pass through."""
    if not isinstance(value, (str, torch.device)):
        return value
    kind, colon, index = str(value).partition(":")
    if kind not in REDIRECTED or _C.in_base_scope():
        return value
    return type(value)(f"mpsx{colon}{index}")


def install() -> None:
    for kind in REDIRECTED:
        _C.redirect(torch.device(kind))
    _redirect_tensors()
    _redirect_storages()
    _redirect_autocast()
    torch.Generator = constructor("Generator", torch._C.Generator, _generator)  # type: ignore[misc]
    if _C.base_type() != "cuda":
        rewrite_arguments(torch.autograd.profiler.profile, "__init__", use_device=redirected)
    rewrite_arguments(torch.random, "fork_rng", device_type=redirected)
    rewrite_arguments(torch.jit, "load", map_location=redirected)
    when_imported("torch._dynamo.output_graph", _redirect_traced_calls)
    if torch.distributed.is_available():
        _redirect_process_groups()

    # torch calls this before it passes on a request for a CUDA tensor.
    @wraps(torch.cuda, "_lazy_init")
    def _(original: Function) -> None:
        if _C.base_type() == "cuda" or sys._getframe(2).f_globals.get("__name__") == "torch.cuda":
            original()


def _generator(device: Any = "cpu") -> torch.Generator:
    return torch._C.Generator(redirected(device))


def _redirect_tensors() -> None:
    # torch refuses an index here, which it takes to be the accelerator's, and `x.cuda(y.device)`.
    @wraps(torch.Tensor, "cuda")
    def _(
        original: Function,
        tensor: torch.Tensor,
        /,
        device: Any = None,
        non_blocking: bool = False,
        **options: Any,
    ) -> Any:
        if _C.in_base_scope():
            return original(tensor, device, non_blocking, **options)
        target = torch.device("mpsx", index_of(redirected(device)))
        return tensor.to(target, non_blocking=non_blocking, **options)

    @wraps(torch.Tensor, "type")
    def _(original: Function, tensor: Any, /, dtype: Any = None, *args: Any, **kwargs: Any) -> Any:
        if isinstance(dtype, str) and not _C.in_base_scope():
            dtype = dtype.replace("torch.cuda.", "torch.mpsx.")
        return original(tensor, dtype, *args, **kwargs)

    @wraps(torch, "set_default_tensor_type")
    def _(original: Function, kind: Any) -> None:
        name = kind if isinstance(kind, str) else f"{kind.__module__}.{kind.__name__}"
        is_device = ".cuda." in name or ".mpsx." in name
        original(f"torch.{name.rpartition('.')[2]}" if is_device else kind)
        torch.set_default_device("mpsx" if is_device else None)


def _redirect_storages() -> None:
    def restore(storage: Any, location: str) -> Any:
        if (target := redirected(location)) == location:
            return None
        return storage.to(device=torch.device(target))

    priority = interchange.DESERIALIZER_PRIORITY - 1
    torch.serialization.register_package(priority, lambda _: None, restore)
    rewrite_arguments(torch.storage._StorageBase, "to", device=redirected)


def _redirect_autocast() -> None:
    rewrite_arguments(torch.autocast, "__init__", device_type=redirected)
    rewrite_arguments(torch.amp.GradScaler, "__init__", device=redirected)

    # Scripts, and torch.amp.custom_fwd, ask whether CUDA's autocast is on.
    def mirror(original: Function, context: Any, *exception: object) -> Any:
        result = original(context, *exception)
        if context.device == "mpsx":
            for kind in REDIRECTED:
                torch.set_autocast_enabled(kind, torch.is_autocast_enabled("mpsx"))
                torch.set_autocast_dtype(kind, torch.get_autocast_dtype("mpsx"))
        return result

    wraps(torch.autocast, "__enter__")(mirror)
    wraps(torch.autocast, "__exit__")(mirror)


def _redirect_traced_calls(output_graph: Any) -> None:
    """torch.compile's fake tensors are made before the dispatcher would redirect them."""

    @wraps(output_graph.SubgraphTracer, "create_proxy")
    def _(
        original: Function,
        tracer: object,
        kind: str,
        target: object,
        args: Any,
        kwargs: Any,
        *rest: Any,
        **options: Any,
    ) -> Any:
        if kind == "call_method" and target == "cuda":
            target = "mpsx"
        if kind == "call_method" and target in ("to", "mpsx"):
            args = tuple(map(redirected, args))
        if "device" in kwargs:
            kwargs = {**kwargs, "device": redirected(kwargs["device"])}
        return original(tracer, kind, target, args, kwargs, *rest, **options)


def _redirect_process_groups() -> None:
    def backend(name: str | None) -> str | None:
        # Gloo alone then serves every device.
        lacks_nccl = name and "nccl" in name.lower() and distributed.carrier() != "cuda"
        return "gloo" if lacks_nccl else name

    def device_id(device: torch.device | int | None) -> torch.device | None:
        target = torch.device("mpsx", device) if isinstance(device, int) else redirected(device)
        if target is None or target.type != "mpsx":
            return target
        return torch.device("mpsx", _C.checked_index(target))

    c10d = torch.distributed.distributed_c10d
    for name in ("init_process_group", "new_group"):
        rewrite_arguments(c10d, name, backend=backend, device_id=device_id)
        setattr(torch.distributed, name, getattr(c10d, name))
