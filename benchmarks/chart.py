"""Draws the chart from the JSON of the kernels and scripts suites.

Usage: python benchmarks/chart.py KERNELS.json SCRIPTS.json CHART.svg
"""

import json
import statistics
import sys
from collections import defaultdict
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

Ratios = dict[str, list[tuple[float, float]]]


def draw(axes: Axes, title: str, labels: tuple[str, str], ratios: Ratios) -> None:
    for side, (label, colour) in enumerate(zip(labels, ("#2a6fb0", "#e39b3b"), strict=True)):
        means = [
            statistics.geometric_mean(pair[side] for pair in pairs) for pairs in ratios.values()
        ]
        places = [row + 0.38 * side - 0.19 for row in range(len(means))]
        bars = axes.barh(places, means, 0.38, label=label, color=colour)
        axes.bar_label(bars, fmt="%.1f×", padding=2, fontsize=8)  # noqa: RUF001
    axes.set_yticks(range(len(ratios)), list(ratios))
    axes.invert_yaxis()
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(title=title, xlabel="times faster, as a geometric mean")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper right")
    axes.margins(x=0.35)


def main(kernels_path: str, scripts_path: str, chart_path: str) -> None:
    kernels, scripts = (
        json.loads(Path(path).read_bytes()) for path in (kernels_path, scripts_path)
    )
    by_family: Ratios = defaultdict(list)
    for result in kernels["results"]:
        ours = result["seconds"].pop("mpsx")
        by_family[result["family"]].append(
            (result["seconds"]["stock"] / ours, min(result["seconds"].values()) / ours)
        )
    by_name: Ratios = defaultdict(list)
    for result in scripts["results"]:
        step = {who: figures["step"] for who, figures in result["figures"].items()}
        by_name[result["name"]].append(
            (step["stock"] / step["mpsx"], step["compile"] / step["mpsx"])
        )

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "mpsx"})
    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
    draw(left, "Operators", ("than stock", "than the best peer"), by_family)
    draw(right, "Whole scripts", ("than stock eager", "than torch.compile"), by_name)
    figure.suptitle(kernels["machine"], fontsize=9)
    figure.savefig(chart_path, metadata={"Date": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
