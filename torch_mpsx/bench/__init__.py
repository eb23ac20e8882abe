"""Times mpsx, stock torch and the other installed peers, in turn, on the same inputs."""

import argparse
import dataclasses
import json
import re
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path

import torch

from torch_mpsx import device
from torch_mpsx.bench.cases import all_cases
from torch_mpsx.bench.timing import Result, measure, memory_bandwidth


def add_command(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "patterns", nargs="*", metavar="PATTERN", help="run the cases that match all of these"
    )
    parser.add_argument("--seed", type=int, default=0, help="chooses the shapes and the data")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    try:
        patterns = [re.compile(pattern) for pattern in options.patterns]
    except re.error as error:
        print(f"error: {error.pattern!r} is not a regular expression: {error}", file=sys.stderr)
        return 2
    cases = [c for c in all_cases(options.seed) if all(p.search(c.title) for p in patterns)]
    if not cases:
        print("error: no case matches. Try sum, argmin, division or segment.", file=sys.stderr)
        return 2

    bandwidth = memory_bandwidth()
    machine = (
        f"{device.get_device_name()}, {torch.get_num_threads()} threads, "
        f"torch {torch.__version__}, memory at {bandwidth / 1e9:.0f} GB/s"
    )
    print(machine)
    print(f"{'case':<66}{'mpsx µs':>10}{'vs stock':>10}{'vs best':>9}  {'best peer':<14}of memory")
    results = []
    for case in cases:
        result = measure(case)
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
    if options.json:
        record = {"machine": machine, "results": list(map(dataclasses.asdict, results))}
        options.json.write_text(json.dumps(record, indent=1), encoding="utf-8")
    return 0


def _summarise(name: str, results: Sequence[Result]) -> None:
    vs_stock = [result.vs_stock for result in results]
    vs_best = statistics.geometric_mean(result.vs_best for result in results)
    print(
        f"{name:<16}{len(results):>6}{statistics.geometric_mean(vs_stock):>9.2f}x"
        f"{min(vs_stock):>8.2f}x{vs_best:>8.2f}x"
    )
