"""How a call is timed."""

import statistics
import time
from collections.abc import Callable, Mapping

import torch

from torch_mpsx import _C

# The device that a user would pick instead.
STOCK = _C.base_type()

ROUNDS = 5
ROUND_SECONDS = 0.012
# Short calls are timed in batches of about this long, which hides the clock and a GPU's wait.
BATCH_SECONDS = 0.0001 if STOCK == "cpu" else 0.002


def _seconds_each(call: Callable[[], object], count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        call()
    if STOCK != "cpu":
        torch.accelerator.synchronize()
    return (time.perf_counter() - start) / count


def _one_round(call: Callable[[], object]) -> float:
    """The median of as many batches as fit in a round."""
    end = time.perf_counter() + ROUND_SECONDS
    times = [_seconds_each(call, 1)]
    while time.perf_counter() < end:
        times.append(_seconds_each(call, 1 + int(BATCH_SECONDS / min(times))))
    return statistics.median(times)


def best_times(calls: Mapping[str, Callable[[], object]], rounds: int = ROUNDS) -> dict[str, float]:
    """The contenders take turns, and each keeps its best round."""
    turns = [{name: _one_round(call) for name, call in calls.items()} for _ in range(rounds)]
    return {name: min(times[name] for times in turns) for name in calls}
