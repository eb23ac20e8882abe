"""Under the launcher, `import torch` ends by calling `load`."""

import importlib
import sys
from pathlib import Path


def load() -> None:
    # If the script imported the package first, it is loading now and will see to the rest.
    if "torch_mpsx" in sys.modules:
        return
    # The launcher may have found it through the working directory, which a script does not search.
    sys.path.append(str(Path(__file__).parents[3]))
    try:
        importlib.import_module("torch_mpsx")
    finally:
        sys.path.pop()
