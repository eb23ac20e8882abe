"""Times every OpInfo operator against stock, to find whatever delegation makes slow."""

import argparse
import itertools
import statistics
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from torch_mpsx import device
from torch_mpsx.bench.timing import STOCK, best_times
from torch_mpsx.check.operators import ENTRIES, all_names

Arguments = tuple[tuple[Any, ...], dict[str, Any]]

SAMPLES_TRIED = 12
# A sample is large at either of these.
LARGE_ELEMENTS, LARGE_SECONDS = 1_000_000, 0.003
# A large call that is quicker than this is a view, or did not grow.
MIN_LARGE_SECONDS = 0.00005
SLOW = 0.9


@dataclass
class Result:
    operator: str
    size: str
    native: bool
    seconds: dict[str, float]

    @property
    def vs_stock(self) -> float:
        return self.seconds["stock"] / self.seconds["mpsx"]


def _call(entry: Any, arguments: Arguments, to: str) -> Callable[[], object]:
    args, kwargs = tree_map_only(torch.Tensor, lambda tensor: tensor.to(to), arguments)
    return partial(entry.op, *args, **(kwargs | {"device": to} if "device" in kwargs else kwargs))


def _repeated(arguments: Arguments, times: int) -> Arguments:
    """Along the first dimension, for the input and the tensors that agree with it there."""
    first = next(leaf for leaf in tree_leaves(arguments) if isinstance(leaf, torch.Tensor))

    def repeat(tensor: torch.Tensor) -> torch.Tensor:
        agrees = tensor.dim() > 0 and tensor.shape[:1] == first.shape[:1]
        return tensor.repeat(times, *[1] * (tensor.dim() - 1)) if agrees else tensor

    repeated: Arguments = tree_map_only(torch.Tensor, repeat, arguments)
    return repeated


def _grow(entry: Any, arguments: Arguments) -> Arguments | None:
    """Step by step, since some operators are quadratic. None if this sample cannot grow."""
    try:
        while True:
            arguments = _repeated(arguments, 3)
            call = _call(entry, arguments, "cpu")
            seconds = []
            for _ in range(2):
                start = time.perf_counter()
                call()
                seconds.append(time.perf_counter() - start)
            if min(seconds) > LARGE_SECONDS or _elements(arguments) > LARGE_ELEMENTS:
                return arguments if min(seconds) > MIN_LARGE_SECONDS else None
    except Exception:
        return None


def _elements(arguments: Arguments) -> int:
    first = next((leaf for leaf in tree_leaves(arguments) if isinstance(leaf, torch.Tensor)), None)
    return first.numel() if first is not None and first.dim() > 0 else 0


def _sizes(entry: Any) -> dict[str, Arguments]:
    supported = entry.supported_dtypes("cpu")
    if not supported:
        return {}
    dtype = next(d for d in (torch.float32, torch.int64, *supported) if d in supported)
    samples = itertools.islice(entry.sample_inputs("cpu", dtype), SAMPLES_TRIED)
    every = [((sample.input, *sample.args), sample.kwargs) for sample in samples]
    growing = sorted(filter(_elements, every), key=_elements, reverse=True)
    large = next(filter(None, (_grow(entry, arguments) for arguments in growing)), None)
    return {"tiny": (growing or every)[-1]} | ({"large": large} if large else {})


def _measure(name: str, size: str, arguments: Arguments) -> Result | None:
    calls = {
        who: _call(ENTRIES[name], arguments, to)
        for who, to in {"mpsx": "mpsx", "stock": STOCK}.items()
    }
    try:
        with device.routes() as seen:
            calls["mpsx"]()
    except RuntimeError as error:
        # Such as lengths, which must stay on the CPU.
        print(f"{name} {size} was not timed: {str(error).splitlines()[0]}")
        return None
    result = Result(name, size, bool(seen.native) and not seen.delegated, best_times(calls, 2))
    if size == "large" and result.vs_stock < SLOW:
        result.seconds = best_times(calls, 12)
    return result


def run(is_wanted: Callable[[str], bool], options: argparse.Namespace) -> list[Result]:
    warnings.simplefilter("ignore")
    results = []
    for name in filter(is_wanted, all_names()):
        torch.manual_seed(options.seed)
        for size, arguments in _sizes(ENTRIES[name]).items():
            if result := _measure(name, size, arguments):
                results.append(result)
                micros = result.seconds["mpsx"] * 1e6
                print(
                    f"{name:<60}{size:<6}{micros:>10.1f} µs{result.vs_stock:>7.2f}x",
                    flush=True,
                )

    for size, native in itertools.product(("tiny", "large"), (True, False)):
        if group := [r for r in results if (r.size, r.native) == (size, native)]:
            extra = statistics.median(r.seconds["mpsx"] - r.seconds["stock"] for r in group)
            print(
                f"{size}, {'native' if native else 'others'}: {len(group)} operators, "
                f"{statistics.geometric_mean(r.vs_stock for r in group):.2f}x as a geometric mean, "
                f"{extra * 1e6:+.2f} µs as a median"
            )
    slow = [
        f"{r.operator} {r.vs_stock:.2f}x"
        for r in results
        if r.size == "large" and r.vs_stock < SLOW
    ]
    print(f"Under {SLOW}x when large: {', '.join(slow) or 'none'}")
    return results
