"""The cases for the kernels that are only for speed, and for the cost of a call."""

import itertools
import random
from collections.abc import Callable, Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from torch_mpsx.bench.cases import Case

Calls = dict[str, Callable[..., Tensor]]
ELEMENTS = {"1 MB": 250_000, "100 MB": 25_000_000}

# Of a matrix, another like it, and a mask.
DENSE: dict[str, Calls] = {
    "statistics": {
        "mean rows": lambda x, y, m: x.mean(1),
        "var rows": lambda x, y, m: x.var(1),
        "var columns": lambda x, y, m: x.var(0),
        "amax columns": lambda x, y, m: x.amax(0),
        "max flat": lambda x, y, m: x.max(),
        "max rows": lambda x, y, m: x.max(1).values,
        "any rows": lambda x, y, m: m.any(1),
        "all flat": lambda x, y, m: m.all(),
        "count_nonzero flat": lambda x, y, m: x.count_nonzero(),
    },
    "selection": {
        "less": lambda x, y, m: x < y,
        "equal to a row": lambda x, y, m: x == y[0],
        "isnan": lambda x, y, m: x.isnan(),
        "not": lambda x, y, m: ~m,
        "where": lambda x, y, m: torch.where(m, x, y),
        "masked_fill": lambda x, y, m: x.masked_fill(m, 0),
        "maximum": lambda x, y, m: x.maximum(y),
        "clamp": lambda x, y, m: x.clamp(-1, 1),
        "relu": lambda x, y, m: x.relu(),
        "square": lambda x, y, m: x**2,
        "dropout": lambda x, y, m: F.dropout(x, 0.1),
    },
    "copy": {
        "clone": lambda x, y, m: x.clone(),
        "transposed": lambda x, y, m: x.t().contiguous(),
        "to bfloat16": lambda x, y, m: x.bfloat16(),
        "from bool": lambda x, y, m: m.float(),
        "zero": lambda x, y, m: x.zero_(),
    },
}

# Of a table, an index and as many rows as it picks.
INDEXING: Calls = {
    "index": lambda t, i, s: t[i],
    "index_select": lambda t, i, s: t.index_select(0, i),
    "gather": lambda t, i, s: t.gather(0, i[:, None].expand_as(s)),
    "index_add": lambda t, i, s: t.index_add_(0, i, s),
    "scatter_add": lambda t, i, s: t.scatter_add_(0, i[:, None].expand_as(s), s),
    "scatter amax": lambda t, i, s: t.scatter_reduce_(0, i[:, None].expand_as(s), s, "amax"),
    "index_put": lambda t, i, s: t.index_put_((i,), s, accumulate=True),
}

TINY: dict[str, Calls] = {
    "tiny-native": {
        "add": lambda x, i: x + x,
        "add in place": lambda x, i: x.add_(x, alpha=0),
        "add a row": lambda x, i: x + x[0],
        "mul by a number": lambda x, i: x * 2,
        "floor_divide": lambda x, i: i // 3,
        "sum": lambda x, i: x.sum(),
        "nansum": lambda x, i: x.nansum(1),
        "argmin": lambda x, i: x.argmin(1),
        "mean": lambda x, i: x.mean(1),
        "var": lambda x, i: x.var(1),
        "max": lambda x, i: x.max(1).values,
        "less": lambda x, i: x < 0,
        "relu": lambda x, i: x.relu(),
        "clone": lambda x, i: x.clone(),
        "index_select": lambda x, i: x.index_select(0, i),
        "index_add": lambda x, i: x.index_add_(0, i, x.new_zeros(4, 4)),
        "segment_reduce": lambda x, i: torch.segment_reduce(x, "sum", lengths=i),
    },
    "tiny-delegated": {
        "exp": lambda x, i: x.exp(),
        "neg": lambda x, i: -x,
        "mm": lambda x, i: x @ x,
        "softmax": lambda x, i: x.softmax(1),
        "cumsum": lambda x, i: x.cumsum(1),
        "cat": lambda x, i: torch.cat([x, x]),
    },
}


def _case(
    family: str, title: str, call: Callable[..., Tensor], make: Callable[[], tuple[Tensor, ...]]
) -> Case:
    return Case(family, f"{family} {title}", make, partial(partial, call), lambda *_: {})


def _dense(rows: int, width: int) -> tuple[Tensor, ...]:
    x = torch.rand(rows, width) - 0.5
    return x, x.flip(0), x > 0.4


def _indexed(count: int, width: int) -> tuple[Tensor, ...]:
    rows = count // 10 + 1
    # Whole numbers, so that a sum is the same in any order.
    table, source = (torch.randint(8, (size, width)).float() for size in (rows, count))
    return table, (torch.rand(count) ** 2 * rows).long(), source


def _factors(shape: tuple[int, ...], order: str) -> tuple[Tensor, ...]:
    *batch, rows, depth, columns = shape
    factors = torch.rand(*batch, rows, depth), torch.rand(*batch, depth, columns)
    return tuple(
        x.mT.contiguous().mT if how == "t" else x for x, how in zip(factors, order, strict=True)
    )


def _images(planes: int, side: int) -> tuple[Tensor, ...]:
    return (torch.rand(planes // 10, 10, side, side),)


def _max_pool(window: tuple[int, int, int], images: Tensor) -> Tensor:
    return F.max_pool2d(images, *window)


def _cases(rng: random.Random) -> Iterator[Case]:
    for (size, count), (low, high) in itertools.product(ELEMENTS.items(), [(3, 9), (300, 1500)]):
        for family, calls in DENSE.items():
            for name, call in calls.items():
                width = rng.randrange(low, high)
                yield _case(
                    family,
                    f"{name} {size} {count // width}x{width}",
                    call,
                    partial(_dense, count // width, width),
                )
    for (size, count), width in itertools.product(
        ELEMENTS.items(), [1, rng.randrange(3, 9), rng.randrange(48, 200)]
    ):
        for name, call in INDEXING.items():
            yield _case(
                "indexing",
                f"{name} {size} {count // width}x{width}",
                call,
                partial(_indexed, count // width, width),
            )
    shapes = [
        (16, 16, 16),
        (12, 800, 3000),
        (5000, 300, 12),
        (4000, 4, 500),
        (100, 100, 100),
        (50_000, 64, 64),
        (64, 50_000, 64),
        (1000, 1000, 1000),
        (100, 200, 32, 200),
    ]
    for shape, order in itertools.product(shapes, ["nn", "nt", "tn"]):
        shape = tuple(size + rng.randrange(size // 8 + 1) for size in shape)
        yield _case(
            "matmul",
            f"{order} {'x'.join(map(str, shape))}",
            torch.matmul,
            partial(_factors, shape, order),
        )
    for (side, planes), window in itertools.product(
        [(6, 3000), (25, 300), (110, 2000)], [(2, 2, 0), (3, 2, 1), (3, 1, 1), (4, 3, 0)]
    ):
        side += rng.randrange(side // 8 + 1)
        yield _case(
            "pooling",
            f"{planes}x{side}x{side} by {'/'.join(map(str, window))}",
            partial(_max_pool, window),
            partial(_images, planes, side),
        )
    for family, calls in TINY.items():
        for name, call in calls.items():
            yield _case(family, name, call, lambda: (torch.rand(4, 4), torch.tensor([1, 0, 2, 1])))


def all_cases(seed: int) -> list[Case]:
    torch.manual_seed(seed)
    return list(_cases(random.Random(seed)))
