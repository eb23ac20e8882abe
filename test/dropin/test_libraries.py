"""Libraries keep process-wide state about the device, so these tests get processes of their own."""

from importlib.util import find_spec
from pathlib import Path

import pytest
from helpers import run_python

LIBRARIES = ["accelerate", "lightning", "safetensors", "torch_geometric", "transformers"]
PYTEST = ["-m", "pytest", "-q", "--noconftest", "-p", "no:cacheprovider"]
SUITE = Path(__file__).with_name("with_libraries.py")

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not all(map(find_spec, LIBRARIES)), reason="needs the `libraries` extra"),
]


def test_with_the_device_string_changed():
    done = run_python(None, *PYTEST, SUITE, ACCELERATE_TORCH_DEVICE="mpsx", USE_HUB_KERNELS="0")
    assert done.stdout.splitlines()[-1].startswith("9 passed")


def test_unchanged_under_the_launcher():
    done = run_python(None, "-m", "torch_mpsx", "run", *PYTEST, SUITE)
    assert done.stdout.splitlines()[-1].startswith("9 passed")
