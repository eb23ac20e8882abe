"""The real driver, engine and routing, over a strict test double of torch's MPS runtime.

Set METAL_SHARE=1 to run every kernel and every sample, not a share of them.
"""

import os
import re
from pathlib import Path

import pytest
from double_build import DoubleBuild
from helpers import run_python

from torch_mpsx import _C

HERE = Path(__file__).parent
SHARE = int(os.environ.get("METAL_SHARE", 23))


@pytest.fixture(scope="module")
def python():
    folder = DoubleBuild().package()

    def run(source=None, *arguments):
        options = {"MPSX_ENGINE": "metal", "PYTHONPATH": str(folder)}
        return run_python(source, *arguments, cwd=folder, **options).stdout

    return run


def test_the_engines_own_behaviour(python):
    assert " passed" in python(None, "-m", "pytest", "-q", "-n2", HERE / "on_double.py")


def test_the_device_contract(python):
    files = [
        HERE.parent / f"device/test_{name}.py" for name in ("copies", "serialization", "views")
    ]
    assert " passed" in python(None, "-m", "pytest", "-q", *files)


def test_kernels_agree_with_the_host_engine(python):
    names = _C.kernel_names("metal")
    first_of_each = {name.partition("_")[0]: name for name in reversed(names)}
    chosen = sorted({*names[::SHARE], *first_of_each.values()})
    printed = python(
        "import sys; from torch_mpsx.check import metal_kernels\n"
        "sys.exit(metal_kernels.check(sys.argv[1:]))",
        *chosen,
    )
    agreeing = dict(re.findall(r"kernels (\w+) +(\d+) of", printed))
    assert agreeing.keys() == first_of_each.keys()
    # The engine leaves indexing to MPS.
    unused = {strategy for strategy, count in agreeing.items() if count == "0"}
    assert unused <= {"GatherVectors", "GatherElements", "Scatter", "CheckIndices"}


def test_opinfo_agrees_with_the_cpu(python):
    native = ["sum", "nansum", "argmin", "div", "remainder", "_segment_reduce", "item"]
    # MPS's own, one that it lacks, a gap in its dtypes, and composites that it replaces.
    delegated = ["cat", "sort", "index_select", "take", "linalg.inv", "linalg.svdvals", "resize_"]
    # Only its shapes can agree.
    delegated.append("geometric")
    options = ["--samples", 2] * (SHARE > 1) + native + delegated
    assert " passed, 0 failed" in python(None, "-m", "torch_mpsx", "check", *options)
