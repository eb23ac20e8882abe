"""The cases. A seed chooses their shapes, so that no kernel can be tuned to them."""

import itertools
import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, bfloat16, float16, float32, float64, int32, int64

from torch_mpsx.bench import peers

# Bytes of the main input.
SIZES = {"1 MB": 1_000_000, "100 MB": 100_000_000}

Shape = tuple[int, ...]


@dataclass
class Case:
    family: str
    title: str
    make_inputs: Callable[[], tuple[Tensor, ...]]
    # Takes the inputs, on any device, and gives the call to time.
    prepare: Callable[..., Callable[[], object]]
    peers: Callable[..., peers.Peers]
    # Inputs before this one are not read, and so do not count towards the bytes moved.
    first_read: int = 0


def _title(family: str, dtype: torch.dtype, layout: str, size: str, shape: Shape) -> str:
    dims = "x".join(map(str, shape))
    return f"{family} {str(dtype).removeprefix('torch.')} {layout} {size} {dims}"


def _data(shape: Shape, dtype: torch.dtype) -> Tensor:
    """A random block, repeated: drawing 100 MB would take longer than the timing."""
    count = math.prod(shape)
    block = min(count, 1_000_003)
    if dtype.is_floating_point:
        values = torch.randn(block).to(dtype)
    else:
        limit = torch.iinfo(dtype).max // 4
        values = torch.randint(-limit, limit, (block,), dtype=dtype)
    return values.repeat(-(-count // block))[:count].reshape(shape).clone()


def _reduction_layouts(count: int, rng: random.Random) -> dict[str, tuple[Shape, int | None]]:
    wide, short = rng.randrange(300, 1500), rng.randrange(3, 9)
    middle, last = rng.randrange(20, 90), rng.randrange(20, 90)
    return {
        "flat": ((count,), None),
        "rows": ((count // wide, wide), 1),
        "columns": ((count // wide, wide), 0),
        "short-rows": ((count // short, short), 1),
        "middle": ((count // (middle * last), middle, last), 1),
        "transposed": ((wide, count // wide), 1),
    }


def _reductions(rng: random.Random) -> Iterator[Case]:
    def make(name: str, layout: str, shape: Shape, dtype: torch.dtype) -> tuple[Tensor]:
        data = _data(shape[::-1], dtype).t() if layout == "transposed" else _data(shape, dtype)
        return (data.masked_fill_(data > 1.3, math.nan) if name == "nansum" else data,)

    def prepare(name: str, dim: int | None, data: Tensor) -> Callable[[], object]:
        return partial(getattr(torch, name), data, dim)

    families = {
        "sum": (float32, float64, float16, bfloat16, int32),
        "nansum": (float32, float64, bfloat16),
        "argmin": (float32, bfloat16, int64),
    }
    for name, dtypes in families.items():
        for dtype, (size, nbytes) in itertools.product(dtypes, SIZES.items()):
            for layout, (shape, dim) in _reduction_layouts(nbytes // dtype.itemsize, rng).items():
                yield Case(
                    name,
                    _title(name, dtype, layout, size, shape),
                    partial(make, name, layout, shape, dtype),
                    partial(prepare, name, dim),
                    partial(peers.reduction, name, dim),
                )


ELEMENTWISE: dict[str, Callable[..., Tensor]] = {
    "floor": partial(torch.div, rounding_mode="floor"),
    "trunc": partial(torch.div, rounding_mode="trunc"),
    **{name: getattr(torch, name) for name in ("remainder", "fmod", "div", "add", "sub", "mul")},
}


def _elementwise(rng: random.Random) -> Iterator[Case]:
    def make(layout: str, shape: Shape, dtype: torch.dtype) -> tuple[Tensor, ...]:
        first = _data(shape, dtype)
        if layout == "scalar":
            return (first,)
        other_shape = {"tensor": shape, "transposed": shape[::-1]}.get(layout, shape[-1:])
        other = _data(other_shape, dtype)
        other = (
            other.abs_().add_(0.25) if dtype.is_floating_point else other.remainder_(999).add_(1)
        )
        return first, other.t() if layout == "transposed" else other

    def prepare(name: str, scalar: float | None, *operands: Tensor) -> Callable[[], object]:
        return partial(ELEMENTWISE[name], *operands, *([] if scalar is None else [scalar]))

    divisors = ("scalar", "tensor")
    table: list[tuple[str, Sequence[str], Sequence[torch.dtype], Sequence[str]]] = [
        ("division", ("floor", "trunc"), (float32, bfloat16, int32, int64), divisors),
        ("division", ("remainder",), (float32, float64, int64), divisors),
        ("division", ("fmod", "div"), (float32,), divisors),
        ("arithmetic", ("add",), (float32, bfloat16, int64), ("tensor",)),
        ("arithmetic", ("mul",), (float32,), ("scalar", "row", "short-row", "transposed")),
    ]
    for family, names, dtypes, layouts in table:
        for name, dtype, layout, (size, nbytes) in itertools.product(
            names, dtypes, layouts, SIZES.items()
        ):
            width = rng.randrange(3, 9) if layout == "short-row" else rng.randrange(300, 1500)
            shape = (nbytes // dtype.itemsize // width, width)
            scalar = rng.randrange(3, 1000) if layout == "scalar" else None
            yield Case(
                family,
                _title(f"{family} {name}", dtype, layout, size, shape),
                partial(make, layout, shape, dtype),
                partial(prepare, name, scalar),
                partial(peers.elementwise, name, scalar),
            )


def _lengths(layout: str, rows: int) -> Tensor:
    """Lengths of at least 1 that add up to `rows`."""
    if layout == "skewed":
        drawn = torch.rand(rows).clamp_(min=1e-5).pow_(-1).long()
    else:
        drawn = torch.randint(1, {"short": 10, "long": 10_000, "wide": 30}[layout], (rows,))
    ends = drawn.cumsum(0)
    ends = torch.cat([torch.tensor([0]), ends[ends < rows], torch.tensor([rows])])
    return ends.diff()


def _segments(rng: random.Random) -> Iterator[Case]:
    def make(layout: str, shape: Shape, dtype: torch.dtype, backward: bool) -> tuple[Tensor, ...]:
        lengths = _lengths(layout, shape[0])
        grad = [_data((len(lengths), *shape[1:]), dtype)] * backward
        return _data(shape, dtype), lengths, *grad

    def prepare(reduce: str, data: Tensor, lengths: Tensor, *grad: Tensor) -> Callable[[], object]:
        forward = partial(torch.segment_reduce, data, reduce, lengths=lengths)
        if not grad:
            return forward
        backward = torch.ops.aten._segment_reduce_backward
        return partial(backward, *grad, forward(), data, reduce, lengths=lengths)

    kinds = [("sum", float32), ("max", float32), ("mean", bfloat16)]
    layouts = ("short", "long", "wide", "skewed")
    for backward, (reduce, dtype), layout, (size, nbytes) in itertools.product(
        (False, True), kinds, layouts, SIZES.items()
    ):
        inner = {"wide": (rng.randrange(48, 200),), "skewed": (rng.randrange(8, 24),)}.get(
            layout, ()
        )
        shape = (nbytes // dtype.itemsize // math.prod(inner), *inner)
        family = "segment-backward" if backward else "segment"
        yield Case(
            family,
            _title(f"{family} {reduce}", dtype, layout, size, shape),
            partial(make, layout, shape, dtype, backward),
            partial(prepare, reduce),
            (lambda *_: {}) if backward else partial(peers.segments, reduce),
            first_read=int(backward and reduce != "max"),
        )


def all_cases(seed: int) -> list[Case]:
    rng = random.Random(seed)
    torch.manual_seed(seed)
    return [*_reductions(rng), *_elementwise(rng), *_segments(rng)]
