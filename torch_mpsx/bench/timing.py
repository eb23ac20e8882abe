"""How a case is timed."""

import functools
import statistics
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import torch

from torch_mpsx.bench.cases import Case

ROUNDS = 5
ROUND_SECONDS = 0.012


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


def _one_round(call: Callable[[], object]) -> float:
    """The median of as many calls as fit in a round."""
    times: list[float] = []
    end = time.perf_counter() + ROUND_SECONDS
    while (start := time.perf_counter()) < end or not times:
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def best_times(calls: dict[str, Callable[[], object]]) -> dict[str, float]:
    """The contenders take turns, and each keeps its best round."""
    rounds = [{name: _one_round(call) for name, call in calls.items()} for _ in range(ROUNDS)]
    return {name: min(times[name] for times in rounds) for name in calls}


def measure(case: Case) -> Result:
    inputs = case.make_inputs()
    calls = {
        "mpsx": case.prepare(*(tensor.to("mpsx") for tensor in inputs)),
        "stock": case.prepare(*inputs),
        **case.peers(*inputs),
    }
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
    for name in ("cpu", "mpsx"):
        data = torch.ones(size // 4, device=name)
        first, second = data.chunk(2)
        calls[f"{name} sum"] = data.sum
        calls[f"{name} copy"] = functools.partial(first.copy_, second)
    return size / min(best_times(calls).values())
