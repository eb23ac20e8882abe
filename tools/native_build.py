"""Builds the extension with ninja.

torch's BuildExtension has one set of flags for all files, and the SIMD loops need one for each
instruction set. As a script, this builds a variant: with sanitizers, or for another torch or CPU.
"""

import argparse
import importlib.util
import os
import platform
import runpy
import shlex
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import ClassVar

ROOT = Path(__file__).resolve().parent.parent
SIMD = ROOT / "csrc" / "host" / "simd"
METAL = ROOT / "csrc" / "gpu" / "metal"
PRECOMPILED = "precompiled.h"

AVX2 = ["-mavx2", "-mfma", "-mf16c", "-mbmi2"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]
INSTRUCTION_SETS = {"x86_64": {"baseline": [], "avx2": AVX2, "avx512": AVX512}}
# The exact remainders and compensated sums need every rounding where the source has it.
ARITHMETIC = ["-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math", "-fno-strict-aliasing"]
MACOS = ["-mmacosx-version-min=14.0"]
FRAMEWORKS = ["-framework", "Foundation", "-framework", "Metal"]
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize=vptr", "-fno-sanitize-recover=all"]


def installed_torch() -> Path:
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        raise SystemExit("torch-mpsx builds against the installed torch: install torch first.")
    return Path(spec.origin).parent


def torch_version(torch_dir: Path) -> str:
    """The release, without a suffix such as +cpu: all builds of a release have the same ABI."""
    version: str = runpy.run_path(str(torch_dir / "version.py"))["__version__"]
    return version.partition("+")[0]


def metal_files() -> str:
    """The kernels' text as entries of a C++ table, for the compilers that run later."""
    return "".join(
        f'{{"{path.relative_to(ROOT).as_posix()}", R"file({path.read_text("ascii")})file"}},\n'
        for path in sorted((ROOT / "metal").rglob("*.h"))
    )


def write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        path.write_text(text, encoding="utf-8")


@dataclass
class Build:
    torch_dir: Path = field(default_factory=installed_torch)
    compiler: str = os.environ.get("CXX", "c++")
    machine: str = platform.machine()
    system: str = platform.system()
    sanitize: bool = False

    manifest: ClassVar[str] = "build.ninja"
    library: ClassVar[str] = "_C.so"

    @property
    def has_metal(self) -> bool:
        """Before 2.13, MPS's buffers were private to the GPU."""
        release = tuple(int(part) for part in torch_version(self.torch_dir).split(".")[:2])
        return (self.system, self.machine) == ("Darwin", "arm64") and release >= (2, 13)

    @property
    def directory(self) -> Path:
        parts = [torch_version(self.torch_dir), sys.implementation.cache_tag, self.machine]
        parts += [Path(shlex.split(self.compiler)[0]).name] + ["sanitized"] * self.sanitize
        return ROOT / "build" / "-".join(parts)

    @property
    def linker(self) -> list[str]:
        return shlex.split(self.compiler)

    @cached_property
    def instruction_sets(self) -> dict[str, list[str]]:
        """A sanitized build stays on this machine, so it needs only the one that will run."""
        every = INSTRUCTION_SETS.get(self.machine, {"baseline": []})
        if not self.sanitize:
            return every
        import torch

        isa = os.environ.get("MPSX_HOST_ISA") or torch.backends.cpu.get_cpu_capability().lower()
        return {isa: every[isa]} if isa in every else every

    def compile_flags(self) -> list[str]:
        flags = ["-std=c++20", "-fPIC", "-fvisibility=hidden", "-DNDEBUG", "-Wall", "-Wextra"]
        flags += [
            f"-I{ROOT}",
            "-iquote",
            str(ROOT / "csrc"),
            "-Wno-missing-field-initializers",
            # Or some of torch's headers would include every operator's.
            "-DAT_PER_OPERATOR_HEADERS",
            "-O0" if self.sanitize else "-O2",
        ]
        torch_include = self.torch_dir / "include"
        python_include = sysconfig.get_path("include")
        for path in (torch_include, torch_include / "torch/csrc/api/include", python_include):
            flags += ["-isystem", str(path)]
        if self.system == "Darwin":
            flags += MACOS
        if self.sanitize:
            flags += [*SANITIZERS, "-DMPSX_ASAN", "-g1"]
        return flags + shlex.split(os.environ.get("CXXFLAGS", ""))

    def link_flags(self) -> list[str]:
        # No run path: torch is imported first, and has loaded these and its own OpenMP.
        flags = ["-shared", f"-L{self.torch_dir / 'lib'}", "-lc10", "-ltorch_cpu", "-ltorch_python"]
        if self.system == "Darwin":
            # Python's own symbols are in the executable.
            flags += [*MACOS, "-lomp", "-Wl,-undefined,dynamic_lookup", *FRAMEWORKS]
        else:
            flags.append("-fopenmp")
        return flags + SANITIZERS * self.sanitize + shlex.split(os.environ.get("LDFLAGS", ""))

    def sources(self) -> list[Path]:
        stand_in = {METAL / "unavailable.cpp"}
        metal = {*METAL.glob("*.cpp"), *METAL.glob("*.mm"), ROOT / "csrc/delegate/mps_base.cpp"}
        every = {*(ROOT / "csrc").rglob("*.cpp"), *metal}
        return sorted(every - (stand_in if self.has_metal else metal - stand_in))

    def objects(self) -> list[tuple[str, Path, list[str]]]:
        """The name, source and own flags of each object file."""
        found = []
        for source in self.sources():
            parts = source.relative_to(ROOT / "csrc").with_suffix("").parts
            name = "_".join(parts)
            if source.parent == SIMD:
                for isa, options in self.instruction_sets.items():
                    flags = [*self.loop_flags(), *options, f"-DMPSX_ISA={isa}"]
                    found.append((f"{name}.{isa}.o", source, flags))
            elif parts[0] == "gpu":
                found.append((f"{name}.o", source, ["-iquote", "."]))
            elif parts[0] == "host":
                # Apple's driver refuses the option, but its compiler takes it, and torch has omp.h.
                option = ["-Xpreprocessor"] * (self.system == "Darwin") + ["-fopenmp"]
                openmp = option * (name == "host_threads")
                built = [f"-DMPSX_HAS_{isa.upper()}" for isa in self.instruction_sets]
                flags = self.loop_flags() + openmp + built * (name == "host_kernels")
                found.append((f"{name}.o", source, flags))
            else:
                found.append((f"{name}.o", source, ["-include", PRECOMPILED]))
        return found

    def loop_flags(self) -> list[str]:
        return [*ARITHMETIC, "-O1" if self.sanitize else "-O3"]

    def ninja_file(self) -> str:
        def words(arguments: list[str]) -> str:
            return shlex.join(arguments).replace("$", "$$")

        def path(file: Path) -> str:
            return str(file).replace("$", "$$").replace(" ", "$ ").replace(":", "$:")

        compiler = shlex.split(self.compiler)
        lines = [
            "rule compile",
            f"  command = {words(compiler + self.compile_flags())} $own "
            "-MMD -MF $out.d -c $in -o $out",
            "  description = Compiling $out",
            "  depfile = $out.d",
            "  deps = gcc",
            "rule link",
            f"  command = {words(self.linker)} $in -o $out {words(self.link_flags())}",
            "  description = Linking $out",
        ]
        objects = self.objects()
        lines.append(f"build {PRECOMPILED}.gch: compile {path(ROOT / 'csrc' / PRECOMPILED)}")
        lines.append("  own = -x c++-header")
        for name, source, flags in objects:
            needs = f" | {PRECOMPILED}.gch" * (PRECOMPILED in flags)
            lines += [f"build {name}: compile {path(source)}{needs}", f"  own = {words(flags)}"]
        lines.append(f"build {self.library}: link " + " ".join(name for name, _, _ in objects))
        return "\n".join(lines) + "\n"

    def run(self) -> Path:
        """Builds what is out of date, and returns the library."""
        self.directory.mkdir(parents=True, exist_ok=True)
        write_if_changed(self.directory / self.manifest, self.ninja_file())
        write_if_changed(self.directory / "metal_files.inc", metal_files())
        search = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
        ninja = shutil.which("ninja", path=search)
        if ninja is None:
            raise SystemExit("torch-mpsx builds with ninja: run `pip install ninja` first.")
        jobs = os.environ.get("MAX_JOBS", str(os.cpu_count() or 1))
        subprocess.run([ninja, "-C", self.directory, "-f", self.manifest, "-j", jobs], check=True)
        return self.directory / self.library

    def install(self, package: Path) -> list[Path]:
        """Builds, and puts the library and the note of its torch version into a package."""
        library = package / f"_C{sysconfig.get_config_var('EXT_SUFFIX')}"
        note = package / "_built_for.txt"
        built = self.run()
        package.mkdir(parents=True, exist_ok=True)
        # A running process may have the old one mapped.
        library.unlink(missing_ok=True)
        shutil.copy(built, library)
        note.write_text(torch_version(self.torch_dir), encoding="utf-8")
        return [library, note]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch-dir", type=Path, default=installed_torch())
    parser.add_argument("--compiler", default=Build.compiler)
    parser.add_argument("--machine", default=Build.machine)
    parser.add_argument("--sanitize", action="store_true")
    parser.add_argument("--into", type=Path, help="the package directory to put the library in")
    options = vars(parser.parse_args())
    package = options.pop("into")
    if package:
        Build(**options).install(package)
    else:
        Build(**options).run()


if __name__ == "__main__":
    main()
