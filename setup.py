"""The parts of the package that depend on which torch it is built against."""

import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

sys.path.insert(0, str(Path(__file__).parent / "tools"))
from native_build import ROOT, Build, installed_torch, torch_version


class BuildWithNinja(build_ext):  # type: ignore[misc]
    def run(self) -> None:
        Build().install((ROOT if self.inplace else Path(self.build_lib)) / "torch_mpsx")


setup(
    ext_modules=[Extension("torch_mpsx._C", sources=[])],
    cmdclass={"build_ext": BuildWithNinja},
    # torch's OpInfo database, which `check` runs, imports the last two.
    install_requires=[f"torch=={torch_version(installed_torch())}", "numpy", "expecttest"],
)
