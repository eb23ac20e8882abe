"""Runs one workload on one device, and prints its figures as JSON.

It is run by its path, so that a stock run never imports torch_mpsx.
"""

import itertools
import json
import resource
import runpy
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch

MIN_STEPS, MIN_SECONDS = 3, 1.5
# Besides those that torch tags as pointwise or as reductions.
FUSABLE = {"copy_", "fill_", "zero_", "native_dropout", "native_dropout_backward", "isnan", "where"}


def _is_fusable(name: str) -> bool:
    packet = getattr(torch.ops.aten, name, None)
    tags = (
        {str(tag) for form in packet.overloads() for tag in getattr(packet, form).tags}
        if packet
        else set()
    )
    return name in FUSABLE or bool(tags & {"Tag.pointwise", "Tag.reduction"})


def share_in_chains(step: Callable[[], object]) -> float:
    """How much of a step is in runs of two or more elementwise operators and reductions."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        step()
    events = sorted(profile.events() or [], key=lambda event: event.time_range.start)
    total = sum(event.self_cpu_time_total for event in events)
    # Views, allocations and wrappers take no time of their own, and break no chain.
    kernels = [
        e
        for e in events
        if e.name.startswith("aten::") and e.self_cpu_time_total > total / len(events) / 10
    ]
    chains = [
        list(run)
        for fusable, run in itertools.groupby(kernels, lambda e: _is_fusable(e.name[6:]))
        if fusable
    ]
    return float(sum(e.self_cpu_time_total for run in chains if len(run) > 1 for e in run) / total)


def main(name: str, size: str, device: str, mode: str, seed: str) -> None:
    if device == "mpsx":
        import torch_mpsx  # noqa: F401
    make, library = runpy.run_path(str(Path(__file__).with_name("workloads.py")))["WORKLOADS"][name]
    __import__(library)
    torch.manual_seed(int(seed))
    step = make(
        device, size == "large", torch.compile if mode == "compile" else lambda model: model
    )

    def timed() -> float:
        start = time.perf_counter()
        step().cpu()
        return time.perf_counter() - start

    first = timed()
    timed()
    times = [timed()]
    while len(times) < MIN_STEPS or sum(times) < MIN_SECONDS:
        times.append(timed())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    if torch.cuda.is_initialized() or (device == "mpsx" and torch.mpsx.engine() == "cuda"):  # type: ignore[attr-defined]
        peak = torch.accelerator.max_memory_reserved()
    figures = {"step": statistics.median(times), "first": first, "peak": peak}
    if device == "mpsx":
        figures["chains"] = share_in_chains(step)
    print(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
