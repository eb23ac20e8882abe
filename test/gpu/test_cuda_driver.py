"""The CUDA driver file, with the real NVRTC and a test double of NVIDIA's driver library."""

import os
import subprocess
from pathlib import Path

import torch
from helpers import run_python

from torch_mpsx import _C
from torch_mpsx.device.engines import find_nvrtc

HERE = Path(__file__).parent
ROOT = HERE.parent.parent

EXPECTED = """\
made
init
cuda (Double 0), 270336 threads, own architecture 1, fault 0
init
cuda (Double 1), 270336 threads, own architecture 1, fault 0
launch Rows_Sum_Float on 1, 3 x 256: 1 2 3 4 5 6 77
launch Rows_Sum_Float on 0, 5 x 256: 1 2 3 4 5 6 77
wait on 0
read 30
wait on 1
CUDA error in cuModuleLoadData: device kernel image is invalid
context kept 1
"""


def test_contexts_streams_arguments_and_errors(tmp_path):
    compiler = ["c++", "-std=c++20", f"-I{ROOT}", "-pthread"]
    library, program, source = tmp_path / "libcuda.so.1", tmp_path / "drive", tmp_path / "k.cu"
    subprocess.run(
        [*compiler, "-shared", "-fPIC", HERE / "fake_cuda.cpp", "-o", library], check=True
    )
    driver = sorted((ROOT / "csrc/gpu/cuda").glob("*.cpp"))
    subprocess.run([*compiler, HERE / "drive_cuda.cpp", *driver, "-ldl", "-o", program], check=True)
    source.write_text(_C.kernel_source("cuda", ["Rows_Sum_Float"]))
    nvrtc = Path(find_nvrtc((torch.version.cuda or "13").partition(".")[0]))
    done = subprocess.run(
        [program, nvrtc, source, "Rows_Sum_Float"],
        env={**os.environ, "LD_LIBRARY_PATH": f"{tmp_path}:{nvrtc.parent}"},
        capture_output=True,
        text=True,
    )
    assert done.stdout + done.stderr == EXPECTED


def test_with_no_gpu_the_default_is_the_host_and_cuda_says_why_not():
    script = "import torch, torch_mpsx; print(torch.mpsx.engine(), torch.cuda.is_initialized())"
    assert run_python(script, MPSX_ENGINE="", CUDA_VISIBLE_DEVICES="").stdout == "host False\n"
    refusal = run_python(script, check=False, MPSX_ENGINE="cuda", CUDA_VISIBLE_DEVICES="").stderr
    assert ("there is no NVIDIA GPU" if torch.version.cuda else "built without CUDA") in refusal
    assert "MPSX_ENGINE=host" in refusal
