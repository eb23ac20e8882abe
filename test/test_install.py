"""The package installs, and runs outside the checkout."""

import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest
import torch
from helpers import run_python

ROOT = Path(__file__).parent.parent
RELEASE = torch.__version__.partition("+")[0]
SCRIPT = """
import torch, torch_mpsx
with torch.mpsx.routes() as seen:
    total = torch.arange(5, device="mpsx").sum().item()
print(total, seen.native["aten::sum"], torch_mpsx.__file__)
"""


def pip_install(source, target, *options):
    run_python(None, "-m", "pip", "install", "--no-deps", "--target", target, *options, source)


def assert_runs_from(target):
    for engine in ("host", "emulator"):
        done = run_python(SCRIPT, cwd=target, MPSX_ENGINE=engine)
        assert done.stdout == f"10 1 {target / 'torch_mpsx' / '__init__.py'}\n"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The wheel reuses the checkout's objects, so it takes seconds."""
    directory = tmp_path_factory.mktemp("dist")
    run_python(None, "-m", "build", "--no-isolation", "--sdist", "--wheel", "-o", directory, ROOT)
    return {path.suffix: path for path in directory.iterdir()}


def test_the_wheel_runs_and_requires_its_torch(built, tmp_path):
    with zipfile.ZipFile(built[".whl"]) as wheel:
        (metadata,) = [
            n for n in wheel.namelist() if n.startswith("torch_mpsx-") and n.endswith("METADATA")
        ]
        assert f"Requires-Dist: torch=={RELEASE}\n" in wheel.read(metadata).decode()
    pip_install(built[".whl"], tmp_path)
    assert_runs_from(tmp_path)
    checked = run_python(None, "-m", "torch_mpsx", "check", "argmin", "--samples", 1, cwd=tmp_path)
    assert "1 passed" in checked.stdout


def test_the_sdist_has_all_that_the_build_reads(built):
    with tarfile.open(built[".gz"]) as sdist:
        held = {name.partition("/")[2] for name in sdist.getnames()}
    needed = [
        *(ROOT / "csrc").rglob("*.*"),
        *(ROOT / "metal").rglob("*.*"),
        ROOT / "tools/native_build.py",
    ]
    assert {path.relative_to(ROOT).as_posix() for path in needed} <= held


def test_another_torch_gets_the_fix_and_no_undefined_symbol(tmp_path):
    package = shutil.copytree(ROOT / "torch_mpsx", tmp_path / "torch_mpsx")
    (package / "_built_for.txt").write_text("2.0.1")
    message = run_python("import torch_mpsx", cwd=tmp_path, check=False).stderr
    assert f"built for torch 2.0.1, but this is torch {RELEASE}" in message
    assert "pip install --no-build-isolation" in message


def test_an_unknown_engine():
    message = run_python("import torch_mpsx", check=False, MPSX_ENGINE="vulkan").stderr
    assert "'vulkan' cannot start" in message
    assert "MPSX_ENGINE=host" in message


@pytest.mark.every_install
@pytest.mark.parametrize("options", [[], ["--no-build-isolation"]], ids=["isolated", "own torch"])
@pytest.mark.parametrize("kind", ["sdist", "git"])
def test_from_source(built, tmp_path, kind, options):
    pip_install(built[".gz"] if kind == "sdist" else f"git+{ROOT.as_uri()}", tmp_path, *options)
    assert_runs_from(tmp_path)
