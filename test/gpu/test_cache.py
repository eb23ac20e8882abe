"""The cache of compiled kernels."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import run_python

SCRIPT = """
import torch, torch_mpsx
x = torch.ones(64).to("mpsx")
print(x.sum().item(), x.sum().item(), (x + x)[0].item())
"""


@pytest.fixture
def compilations(tmp_path):
    """Runs the script, and gives how many kernels it compiled."""
    compiler = tmp_path / "counting-c++"
    compiler.write_text('#!/bin/sh\n[ -z "${*##*--version}" ] || echo >> "$COUNT"\nexec c++ "$@"\n')
    compiler.chmod(0o755)

    def run(options="", count="count", **environment):
        log = tmp_path / count
        log.write_text("")
        environment = {"MPSX_CACHE_DIR": str(tmp_path / "a 'cache' $x"), **environment}
        done = run_python(
            SCRIPT,
            MPSX_ENGINE="emulator",
            CXX=f"{compiler} {options}",
            COUNT=str(log),
            **environment,
        )
        assert done.stdout == "64.0 64.0 2.0\n"
        return len(log.read_text())

    run.directory = tmp_path / "a 'cache' $x" / "kernels"
    return run


def test_entries_are_private_reused_and_keyed_by_the_compiler(compilations):
    assert compilations() == 2
    assert stat.S_IMODE(compilations.directory.stat().st_mode) == 0o700
    assert compilations() == 0
    assert compilations("-DOTHER") == 2
    # Anyone could have put code there.
    compilations.directory.chmod(0o777)
    assert compilations() == 2


def test_racing_processes_leave_whole_entries_and_damaged_ones_are_rebuilt(compilations):
    with ThreadPoolExecutor(3) as pool:
        assert sum(pool.map(lambda name: compilations(count=name), "abc")) >= 2
    first, second = compilations.directory.iterdir()
    whole = first.read_bytes()
    first.write_bytes(whole[: len(whole) // 2])
    # Whole, but another kernel's.
    second.write_bytes(whole)
    assert compilations() == 2
    assert compilations() == 0


def test_a_home_that_cannot_be_written(compilations):
    assert compilations(MPSX_CACHE_DIR="", XDG_CACHE_HOME="", HOME=os.devnull) == 2
