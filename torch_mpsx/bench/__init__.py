"""Times mpsx, stock torch and the other installed peers, in turn, on the same inputs."""

import argparse
import dataclasses
import importlib
import json
import re
import sys
from pathlib import Path

import torch

from torch_mpsx import device

SUITES = {
    "kernels": "sums, argmin, division, arithmetic and segment_reduce (the default)",
    "speedups": "the other native operators, and calls on tiny tensors",
    "scripts": "whole programs, against stock eager and torch.compile",
    "sweep": "every OpInfo operator, at a tiny and a large size",
}


def add_command(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "patterns", nargs="*", metavar="PATTERN", help="run the cases that match all of these"
    )
    parser.add_argument(
        "--suite",
        choices=SUITES,
        default="kernels",
        help="; ".join(f"{name}: {text}" for name, text in SUITES.items()),
    )
    parser.add_argument("--seed", type=int, default=0, help="chooses the shapes and the data")
    parser.add_argument("--no-compile", action="store_true", help="leave out torch.compile")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    try:
        patterns = [re.compile(pattern) for pattern in options.patterns]
    except re.error as error:
        print(f"error: {error.pattern!r} is not a regular expression: {error}", file=sys.stderr)
        return 2
    machine = (
        f"{device.get_device_name()}, {torch.get_num_threads()} threads, torch {torch.__version__}"
    )
    print(machine)
    module = "kernels" if options.suite == "speedups" else options.suite
    results = importlib.import_module(f"{__name__}.{module}").run(
        lambda title: all(pattern.search(title) for pattern in patterns), options
    )
    if not results:
        print(f"error: no case of the {options.suite} suite matches.", file=sys.stderr)
        return 2
    if options.json:
        record = {"machine": machine, "results": list(map(dataclasses.asdict, results))}
        options.json.write_text(json.dumps(record, indent=1), encoding="utf-8")
    return 0
