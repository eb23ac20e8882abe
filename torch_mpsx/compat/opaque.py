"""The operators that a compiler must leave to our kernels, which are right where stock's are not.

In a graph rewritten for the base, each becomes a call to a twin that Inductor cannot look into.
Native operators that are only faster are not listed here: fusing them gains more.
"""

import functools
from typing import Any

import torch
from torch._ops import OpOverload
from torch.fx import Node

from torch_mpsx import _C

_ALWAYS = {
    "aten::segment_reduce",
    "aten::_segment_reduce_backward",
    "aten::floor_divide",
    "aten::remainder",
    "aten::fmod",
    "aten::nansum",
}
_WHEN_ROUNDING = {"aten::div.Tensor_mode", "aten::div.Scalar_mode"}

_library = torch.library.Library("mpsx", "FRAGMENT")


def keeps(op: object) -> bool:
    return (
        isinstance(op, OpOverload)
        and not op._schema.is_mutable
        and (op._schema.name in _ALWAYS or op.name() in _WHEN_ROUNDING)
    )


def hide(node: Node) -> None:
    """Makes a node call its operator's twin, if it needs one."""
    op = node.target
    if not isinstance(op, OpOverload) or not keeps(op):
        return
    if op.name() in _WHEN_ROUNDING and node.kwargs.get("rounding_mode") is None:
        return
    # Unlike aten's arithmetic, another library's operator takes no number for a tensor.
    numbers = tuple(
        argument.name
        for argument, value in zip(op._schema.arguments, node.args, strict=False)
        if str(argument.type) == "Tensor" and not _is_tensor(value)
    )
    node.target = _twin(op, numbers)


def _is_tensor(value: object) -> bool:
    return isinstance(value, Node) and isinstance(value.meta.get("val"), torch.Tensor)


@functools.cache
def _twin(op: OpOverload, numbers: tuple[str, ...]) -> Any:
    name = "_".join([op.__name__.replace(".", "_").lstrip("_"), *numbers])
    signature = "(" + str(op._schema).partition("(")[2]
    for number in numbers:
        signature = signature.replace(f"Tensor {number}", f"Scalar {number}")

    def run(*args: Any, **kwargs: Any) -> Any:
        values = _C.to_mpsx(list(kwargs.values()))
        return _C.to_base([op(*_C.to_mpsx(args), **dict(zip(kwargs, values, strict=True)))])[0]

    _library.define(name + signature, tags=[torch.Tag.needs_exact_strides])
    _library.impl(name, run, "CompositeExplicitAutograd")
    torch.library.register_fake(f"mpsx::{name}", lambda *a, **k: op(*a, **k), lib=_library)
    return getattr(torch.ops.mpsx, name).default
