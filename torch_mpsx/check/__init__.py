"""The consistency checker: PyTorch's OpInfo samples, on mpsx against the CPU."""

import argparse
import sys
from pathlib import Path

from torch_mpsx import device
from torch_mpsx.check import metal_kernels
from torch_mpsx.check.report import Report
from torch_mpsx.check.workers import check_in_workers


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a number above 0, but got '{text}'")
    return int(text)


def add_command(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "operators", nargs="*", metavar="OP", help="OpInfo names; by default, the native operators"
    )
    parser.add_argument("--all", action="store_true", help="check every entry of OpInfo")
    parser.add_argument(
        "--write", type=Path, metavar="PAGE", help="with --all, put the table into a Markdown page"
    )
    parser.add_argument(
        "--samples", type=_positive, help="at most this many for each dtype and aspect"
    )
    parser.add_argument(
        "--jobs", type=_positive, help="worker processes; by default, one for each core"
    )
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    if options.write and not (options.all and options.write.parent.is_dir()):
        print("error: --write needs --all, and a folder that exists", file=sys.stderr)
        return 2
    # OpInfo takes seconds to import, and these need expecttest, which the other commands do not.
    from torch_mpsx.check import coverage, known_differences, operators

    try:
        names = operators.all_names() if options.all else operators.select(options.operators)
    except LookupError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    known = known_differences.reasons()
    reports: list[Report] = []
    failed = 0
    checks_kernels = device.engine() == "metal" and not options.operators
    failed_kernels = metal_kernels.check() if checks_kernels else 0
    for report in check_in_workers(names, options.samples, options.jobs):
        reports.append(report)
        unknown = [found for found in report.differences if found.key not in known]
        failed += bool(unknown)
        verdict = (
            "FAILED" if unknown else "ok, with known differences" if report.differences else "ok"
        )
        print(
            f"[{len(reports):>{len(str(len(names)))}}/{len(names)}] {report.operator:<40} "
            f"{report.route:<9} {len(report.dtypes):>2} dtypes {report.cases:>6} cases  {verdict}",
            flush=True,
        )
        for aspect in dict.fromkeys(found.aspect for found in unknown):
            alike = [found for found in unknown if found.aspect == aspect]
            print(f"    {aspect} ({' '.join(found.dtype for found in alike)}): {alike[0].detail}")
    if options.all:
        table = coverage.table(reports, options.samples)
        print(table)
        if options.write:
            coverage.write(options.write, table)
    print(f"{len(reports) - failed} passed, {failed + failed_kernels} failed")
    return 1 if failed or failed_kernels else 0
