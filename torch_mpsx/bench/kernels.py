"""Times single operators, and prints their table."""

import argparse
import statistics
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch

from torch_mpsx.bench import cases, speedups
from torch_mpsx.bench.cases import Case
from torch_mpsx.bench.timing import STOCK, best_times


@dataclass
class Result:
    family: str
    title: str
    bytes_moved: int
    seconds: dict[str, float]

    @property
    def best_peer(self) -> str:
        """The fastest of all the others, stock torch included."""
        return min((name for name in self.seconds if name != "mpsx"), key=self.seconds.__getitem__)

    @property
    def vs_stock(self) -> float:
        return self.seconds["stock"] / self.seconds["mpsx"]

    @property
    def vs_best(self) -> float:
        return self.seconds[self.best_peer] / self.seconds["mpsx"]


def _on_stock(case: Case, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """Where MPS lacks a dtype or an operator, what a user has instead is the CPU."""
    try:
        moved = [tensor.to(STOCK) for tensor in inputs]
        case.prepare(*moved)()
    except (TypeError, NotImplementedError):
        return list(inputs)
    return moved


def measure(case: Case, compiles: bool) -> Result:
    inputs = case.make_inputs()
    theirs = _on_stock(case, inputs)
    calls = {
        "mpsx": case.prepare(*(tensor.to("mpsx") for tensor in inputs)),
        "stock": case.prepare(*theirs),
        **case.peers(*theirs),
    }
    # Compiling takes longer than timing, so only large float32 cases get it, and only on a GPU.
    is_typical = "float32" in case.title and "100 MB" in case.title and "segment" not in case.title
    if compiles and STOCK != "cpu" and is_typical:
        torch.compiler.reset()
        calls["torch.compile"] = torch.compile(lambda: calls["stock"](), dynamic=False)
    result = calls["mpsx"]()
    assert isinstance(result, torch.Tensor)
    bytes_moved = result.nbytes + sum(tensor.nbytes for tensor in inputs[case.first_read :])
    del result
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return Result(case.family, case.title, bytes_moved, best_times(calls))


def memory_bandwidth() -> float:
    """Bytes a second: the best of stock torch's and our sums and copies of 400 MB."""
    calls: dict[str, Callable[[], object]] = {}
    size = 400_000_000
    for name in (STOCK, "mpsx"):
        data = torch.ones(size // 4, device=name)
        first, second = data.chunk(2)
        calls[f"{name} sum"] = data.sum
        calls[f"{name} copy"] = partial(first.copy_, second)
    return size / min(best_times(calls).values())


def run(is_wanted: Callable[[str], bool], options: argparse.Namespace) -> list[Result]:
    source = speedups if options.suite == "speedups" else cases
    wanted = [case for case in source.all_cases(options.seed) if is_wanted(case.title)]
    if not wanted:
        return []
    bandwidth = memory_bandwidth()
    print(f"Memory moves {bandwidth / 1e9:.0f} GB/s.")
    print(f"{'case':<66}{'mpsx µs':>10}{'vs stock':>10}{'vs best':>9}  {'best peer':<14}of memory")
    results = []
    for case in wanted:
        result = measure(case, not options.no_compile)
        results.append(result)
        print(
            f"{case.title:<66}{result.seconds['mpsx'] * 1e6:>10.1f}{result.vs_stock:>9.2f}x"
            f"{result.vs_best:>8.2f}x  {result.best_peer:<14}"
            f"{result.bytes_moved / result.seconds['mpsx'] / bandwidth:>8.0%}",
            flush=True,
        )

    print(f"\n{'geometric means':<16}{'cases':>6}{'vs stock':>10}{'lowest':>9}{'vs best':>9}")
    for family in dict.fromkeys(result.family for result in results):
        _summarise(family, [result for result in results if result.family == family])
    _summarise("all", results)
    return results


def _summarise(name: str, results: Sequence[Result]) -> None:
    vs_stock = [result.vs_stock for result in results]
    vs_best = statistics.geometric_mean(result.vs_best for result in results)
    print(
        f"{name:<16}{len(results):>6}{statistics.geometric_mean(vs_stock):>9.2f}x"
        f"{min(vs_stock):>8.2f}x{vs_best:>8.2f}x"
    )
