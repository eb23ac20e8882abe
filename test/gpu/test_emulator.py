"""The emulator finds bugs that are planted in the real kernels."""

import json
import sys

import pytest
from helpers import run_python

# Stands in for the C++ compiler, and edits the source on its way.
COMPILER = """
import os, pathlib, sys
if sys.argv[-1].endswith(".cpp"):
    source = pathlib.Path(sys.argv[-1])
    source.write_text(source.read_text().replace(os.environ["OLD"], os.environ["NEW"]))
os.execvp("c++", ["c++", *sys.argv[1:]])
"""

# Each bug goes into the kernels of another dtype.
SCRIPT = """
import json, os, sys, torch, torch_mpsx
dtypes = "float32 float64 int32 int64 half bfloat16 int16 complex64".split()
for (os.environ["OLD"], os.environ["NEW"], _), name in zip(json.loads(sys.argv[1]), dtypes):
    x = torch.ones(3 * 4099 * 8, dtype=getattr(torch, name), device="mpsx")
    try:
        sums = [x[: 3 * 4099].clone().view(3, -1).sum(1), x[: 4099 * 8].view(-1, 8).sum(0)]
        print({value for tensor in sums for value in tensor.tolist()})
    except RuntimeError as error:
        print(error)
"""

BUGS = {
    "overrun": (
        "i < cut.vectors; i += run.lanes) take",
        "i <= cut.vectors; i += run.lanes) take",
        "overrun",
    ),
    "misalignment": ("ulong(-run.start) % Along", "0", "misalignment of buffer 0: 16 bytes"),
    "missing barrier": ("post(at, state);\n  barrier();", "post(at, state);", "barrier is missing"),
    "missing last barrier": ("barrier();\n  return state;", "return state;", "barrier is missing"),
    "divergent barrier": (
        "post(at, state);",
        "if (at.member > 99) return state;",
        "only 100 threads reach",
    ),
    "inactive lanes": (
        "bit < high; ++bit",
        "bit < high && at.member % 32 < 30; ++bit",
        "2 inactive lanes",
    ),
    "threadgroup overrun": (
        "kCount * kGroupThreads,",
        "kCount * kSimdLanes,",
        "overrun of threadgroup",
    ),
    "none, after all of those": ("barrier();", "barrier();", "{(4099+0j)}"),
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    directory = tmp_path_factory.mktemp("planted")
    (directory / "compiler.py").write_text(COMPILER)
    done = run_python(
        SCRIPT,
        json.dumps(list(BUGS.values())),
        MPSX_ENGINE="emulator",
        CXX=f"{sys.executable} -S {directory / 'compiler.py'}",
        MPSX_CACHE_DIR=str(directory),
    )
    return dict(zip(BUGS, done.stdout.splitlines(), strict=True))


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_caught(bug, outcomes):
    assert BUGS[bug][2] in outcomes[bug]


def test_with_no_compiler_it_says_so():
    done = run_python("import torch_mpsx", check=False, MPSX_ENGINE="emulator", CXX="no-such-c++")
    assert "needs a C++ compiler" in done.stderr
    assert "MPSX_ENGINE=host" in done.stderr
