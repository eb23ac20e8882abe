"""The table that sums up `check --all`."""

import re
from pathlib import Path

import torch

from torch_mpsx import device
from torch_mpsx.check import known_differences
from torch_mpsx.check.report import Report

START, END = "<!-- coverage -->", "<!-- end of coverage -->"


def table(reports: list[Report], samples: int | None) -> str:
    known = known_differences.reasons()
    lines = [
        "| Route | Entries | Operator-dtype pairs | Match | Known difference | Fail | Cases |",
        "|---|--:|--:|--:|--:|--:|--:|",
    ]
    for route in ("native", "mixed", "delegated", "all"):
        chosen = [report for report in reports if route in (report.route, "all")]
        pairs = sum(len(report.dtypes) for report in chosen)
        found = [difference for report in chosen for difference in report.differences]
        failing = {(each.operator, each.dtype) for each in found if each.key not in known}
        differing = {(each.operator, each.dtype) for each in found} - failing
        matching = pairs - sum(dtype != "any" for _, dtype in failing | differing)
        cases = sum(report.cases for report in chosen)
        counts = [len(chosen), pairs, matching, len(differing), len(failing), cases]
        lines.append(f"| {route} | {' | '.join(f'{count:,}' for count in counts)} |")
    share = f"At most {samples} samples for each dtype and aspect" if samples else "Every sample"
    lines += ["", f"{share}; torch {torch.__version__}; {device.get_device_name()}."]
    return "\n".join(lines)


def write(page: Path, table: str) -> None:
    """Replaces the page's table, or adds one at its end."""
    text = page.read_text(encoding="utf-8-sig") if page.exists() else ""
    block = f"{START}\n{table}\n{END}"
    text, count = re.subn(f"{START}.*{END}", lambda _: block, text, flags=re.DOTALL)
    page.write_text(text if count else f"{text}{block}\n", encoding="utf-8")
