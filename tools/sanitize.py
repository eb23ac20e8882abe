"""Runs pytest, with these arguments, on a copy of the package built with ASan and UBSan."""

import os
import shlex
import shutil
import subprocess
import sys

from native_build import ROOT, Build


def main() -> int:
    build = Build(sanitize=True)
    site = build.directory / "site"
    ignored = shutil.ignore_patterns("*.so", "__pycache__")
    shutil.copytree(ROOT / "torch_mpsx", site / "torch_mpsx", ignore=ignored, dirs_exist_ok=True)
    build.install(site / "torch_mpsx")
    # ASan must be loaded first, and needs the C++ library by then to intercept exceptions.
    preloaded = [
        subprocess.check_output(
            [*shlex.split(build.compiler), f"-print-file-name={name}"], text=True
        ).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    environment = {
        "LD_PRELOAD": " ".join(preloaded),
        # Python and torch free little at exit.
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
        "OMP_WAIT_POLICY": "passive",
        "UBSAN_OPTIONS": "print_stacktrace=1",
        "PYTHONPATH": str(site),
    }
    # From there, so that the copy is the one that is imported.
    arguments = [str(ROOT / word) if word.startswith("test") else word for word in sys.argv[1:]]
    command = [sys.executable, "-m", "pytest", "--capture=sys", *arguments]
    return subprocess.call(command, cwd=site, env=os.environ | environment)


if __name__ == "__main__":
    sys.exit(main())
