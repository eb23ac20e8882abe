"""Builds the extension for Apple silicon with Zig's clang and linker. The result is never run."""

import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import ziglang
from native_build import FRAMEWORKS, ROOT, Build, installed_torch, torch_version

ZIG = Path(ziglang.__file__).parent
APPLE = Path(__file__).parent / "apple"
# Zig has libc++'s headers, but not the file that configures them.
LIBCXX = [
    *("ABI_VERSION=1", "ABI_NAMESPACE=__1", "HAS_THREADS=1", "HAS_MONOTONIC_CLOCK"),
    *("HAS_FILESYSTEM=1", "HAS_RANDOM_DEVICE", "HAS_LOCALIZATION", "HAS_UNICODE"),
    *("HAS_WIDE_CHARACTERS", "PSTL_BACKEND_SERIAL", "HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE"),
    "ASSERTION_SEMANTIC_DEFAULT=_LIBCPP_ASSERTION_SEMANTIC_IGNORE",
]


def unpacked_wheel(name, version, *wanted):
    """The wanted parts of a package's wheel for macOS. They are kept under build/."""
    folder = ROOT / "build" / "macos-wheels" / f"{name}-{version}"
    if not (folder / "complete").exists():
        download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "-d", folder]
        only = ["--only-binary=:all:", "--platform", "macosx_14_0_arm64"]
        subprocess.run([*download, *only, f"{name}=={version}"], check=True)
        (wheel,) = folder.glob("*.whl")
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(folder, [n for n in archive.namelist() if n.startswith(wanted)])
        wheel.unlink()
        (folder / "complete").touch()
    return folder


def macos_torch():
    parts = ("torch/include/", "torch/lib/", "torch/version.py")
    return unpacked_wheel("torch", torch_version(installed_torch()), *parts) / "torch"


class CrossBuild(Build):
    """The build that a Mac would run, unoptimised, and without Apple's libraries."""

    def __init__(self):
        # Zig's own driver would compile libc++ first, and keep a second copy of every object.
        super().__init__(macos_torch(), shlex.join([str(ZIG / "zig"), "clang"]), "arm64", "Darwin")

    @property
    def linker(self):
        return [str(ZIG / "zig"), "cc", "-target", "aarch64-macos.14.0"]

    def compile_flags(self):
        flags = ["--no-default-config", "-target", "arm64-apple-macosx14.0", "-nostdinc"]
        for path in ("libcxx/include", "libcxxabi/include", "include"):
            flags += ["-isystem", str(ZIG / "lib" / path)]
        flags += ["-isystem", str(ZIG / "lib/libc/include/any-darwin-any"), f"-I{APPLE}"]
        flags += [f"-D_LIBCPP_{setting}" for setting in LIBCXX]
        return [*flags, *super().compile_flags(), "-O0", "-Werror", "-fpch-instantiate-templates"]

    def loop_flags(self):
        return [flag for flag in super().loop_flags() if flag != "-O3"]

    def link_flags(self):
        return [flag for flag in super().link_flags() if flag not in FRAMEWORKS]
