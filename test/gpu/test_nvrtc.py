"""Every kernel compiles for NVIDIA GPUs, into the intended code. No GPU is used."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from torch_mpsx import _C
from torch_mpsx.device.engines import find_nvrtc

NAMES = _C.kernel_names("cuda")
STRATEGIES = sorted({name.partition("_")[0] for name in NAMES})
VECTORISED = re.compile(r"(MapVectors|Rows|Columns)(Wide)?_|Segment(Rows|Columns)_")
SIXTEEN_BYTES = re.compile(r"(ld|st)\.global\.(v4\.[bfsu]32|v2\.[bfsu]64)")
# Parsing the headers costs about as much as one kernel.
BATCH = 20


def compile_kernels(names, architecture=90):
    nvrtc = find_nvrtc((torch.version.cuda or "13").partition(".")[0])
    return _C.compile_with_nvrtc(nvrtc, _C.kernel_source("cuda", names), architecture)


@pytest.mark.slow
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_kernel_stays_in_registers_and_in_its_precision(strategy):
    names = [name for name in NAMES if name.startswith(strategy + "_")]
    batches = [names[i : i + BATCH] for i in range(0, len(names), BATCH)]
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        outputs = list(pool.map(compile_kernels, batches))
    bodies = {}
    for ptx, log in outputs:
        assert "warning" not in log
        frames = re.findall(r"properties for (\w+)\n.* (\d+) bytes stack frame", log)
        assert frames and not [name for name, size in frames if size != "0"]
        assert ".func" not in ptx
        bodies |= {body.partition("(")[0]: body for body in ptx.split(".visible .entry ")[1:]}
    assert sorted(bodies) == names
    for name, body in bodies.items():
        assert "Double" in name or ".f64" not in body, name
        assert not VECTORISED.match(name) or SIXTEEN_BYTES.search(body), name


def test_a_gpu_newer_than_the_compiler_gets_ptx():
    ptx, log = compile_kernels(["Rows_Sum_Float"], architecture=990)
    assert ".entry Rows_Sum_Float" in ptx
    assert "ptxas" not in log


def test_the_oldest_supported_gpu():
    _, log = compile_kernels(["Rows_Sum_BFloat16", "MapVectors_Add_Half"], architecture=75)
    assert log.count("for 'sm_75'") == 2
