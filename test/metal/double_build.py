"""Builds the package with the Metal engine, on the test double in double/."""

import re
import shutil
from pathlib import Path

import torchgen
import yaml
from native_build import METAL, PRECOMPILED, ROOT, Build, write_if_changed

DOUBLE = Path(__file__).parent / "double"
# On a Mac these reach MPS through code that Linux's torch lacks, or are MPS's copying fallbacks.
UNLISTED = [
    *("copy_", "convolution", "_convolution", "convolution_backward", "addr_", "conj_physical_"),
    *("embedding_renorm_", "linalg_svd", "linalg_svd.U", "_slow_conv2d_forward"),
]


def mps_operators():
    """Those with an MPS kernel, by torch's own list."""
    path = Path(torchgen.__file__).parent / "packaged/ATen/native/native_functions.yaml"
    entries = yaml.load(path.read_text(), yaml.CSafeLoader)
    entries = {entry["func"].partition("(")[0]: entry for entry in entries}

    def has_kernel(entry):
        keys = ", ".join(entry.get("dispatch", ())).split(", ")
        delegate = entry.get("structured_delegate")
        return "MPS" in keys or (delegate and has_kernel(entries[delegate]))

    # The double has no sparse tensors.
    dense = {name for name, entry in entries.items() if has_kernel(entry) and "sparse" not in name}
    return sorted({*dense, *UNLISTED})


def with_includes(path):
    text = path.read_text().replace("#pragma once\n", "")
    return re.sub(r'#include "(.*)"', lambda found: with_includes(ROOT / found[1]), text)


class DoubleBuild(Build):
    """It shares the usual build's directory, and so all the objects that need no change."""

    manifest = "double.ninja"
    library = "double.so"

    def objects(self):
        ours = ["-O0", f"-I{DOUBLE}", "-iquote", "."]
        sources = [*sorted(METAL.glob("*.cpp")), ROOT / "csrc/delegate/mps_base.cpp"]
        sources.remove(METAL / "unavailable.cpp")
        return [
            *(entry for entry in super().objects() if entry[1].parent != METAL),
            *((f"metal_{source.stem}.o", source, ours) for source in sources),
            *(
                (f"double_{source.stem}.o", source, [*ours[1:], "-include", PRECOMPILED])
                for source in sorted(DOUBLE.glob("*.cpp"))
            ),
        ]

    def link_flags(self):
        # Linux's torch has a getMPSHooks too.
        return [*super().link_flags(), "-Wl,-Bsymbolic-functions"]

    def package(self):
        """A folder in which `import torch_mpsx` gives this build."""
        self.directory.mkdir(parents=True, exist_ok=True)
        names = "".join(f'"{name}",\n' for name in mps_operators())
        write_if_changed(self.directory / "mps_operators.inc", names)
        library = with_includes(DOUBLE / "metal_stdlib")
        write_if_changed(self.directory / "metal_stdlib.inc", f'R"file({library})file"\n')
        package = ROOT / "build" / "metal-double" / "torch_mpsx"
        shutil.rmtree(package, ignore_errors=True)
        shutil.copytree(ROOT / "torch_mpsx", package, ignore=shutil.ignore_patterns("*.so"))
        self.install(package)
        return package.parent
