"""Times whole programs, each contender in a process of its own."""

import argparse
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from torch_mpsx.bench.programs.workloads import WORKLOADS
from torch_mpsx.bench.timing import STOCK

HERE = Path(__file__).parent
CONTENDERS = {"mpsx": ("mpsx", "eager"), "stock": (STOCK, "eager"), "compile": (STOCK, "compile")}


@dataclass
class Result:
    name: str
    size: str
    # By contender: the seconds of a `step` and of the `first`, and the `peak` bytes.
    figures: dict[str, dict[str, float]]

    def ratio(self, contender: str, figure: str = "step") -> float:
        return self.figures[contender][figure] / self.figures["mpsx"][figure]


def _run_one(*arguments: str) -> dict[str, float]:
    # An empty cache, so that the first step shows what compiling costs.
    with tempfile.TemporaryDirectory() as cache:
        paths = [str(HERE.parent.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
        done = subprocess.run(
            [sys.executable, HERE / "programs" / "runner.py", *arguments],
            env=os.environ
            | {"TORCHINDUCTOR_CACHE_DIR": cache, "PYTHONPATH": os.pathsep.join(paths)},
            capture_output=True,
            text=True,
        )
    if done.returncode != 0:
        raise RuntimeError(f"The workload {' '.join(arguments)} failed:\n{done.stderr}")
    figures: dict[str, float] = json.loads(done.stdout.splitlines()[-1])
    return figures


def run(is_wanted: Callable[[str], bool], options: argparse.Namespace) -> list[Result]:
    others = ["stock"] if options.no_compile else ["stock", "compile"]
    names = " / ".join(["mpsx", *others])
    print(
        f"{'workload':<22}{'mpsx ms':>9}"
        + "".join(f"{'vs ' + other:>12}" for other in others)
        + f"{'in chains':>11}  first step, s; peak MB ({names})"
    )
    results = []
    for name, (_, library) in WORKLOADS.items():
        for size in [size for size in ("small", "large") if is_wanted(f"{name} {size}")]:
            if not importlib.util.find_spec(library):
                print(f"{name} {size} needs {library}")
                continue
            figures = {
                who: _run_one(name, size, *CONTENDERS[who], str(options.seed))
                for who in ["mpsx", *others]
            }
            result = Result(name, size, figures)
            results.append(result)
            print(
                f"{name + ' ' + size:<22}{figures['mpsx']['step'] * 1e3:>9.2f}"
                + "".join(f"{result.ratio(other):>11.2f}x" for other in others)
                + f"{figures['mpsx']['chains']:>11.0%}  "
                + " / ".join(f"{each['first']:.2f}" for each in figures.values())
                + "; "
                + " / ".join(f"{each['peak'] / 1e6:.0f}" for each in figures.values()),
                flush=True,
            )
    if counted := [result for result in results if result.name != "generation"]:
        means = [
            statistics.geometric_mean(result.ratio(other) for result in counted) for other in others
        ]
        print(
            f"{'geometric mean, no generation':<31}" + "".join(f"{mean:>11.2f}x" for mean in means)
        )
    return results
