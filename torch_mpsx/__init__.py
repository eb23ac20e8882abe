"""Importing this package registers the `mpsx` device with PyTorch, and adds `torch.mpsx`."""

from torch_mpsx import _version

_version.require_matching_torch()

# The extension may only be loaded after that check.
from torch_mpsx import _register  # noqa: E402

_register.register()

from torch_mpsx import launcher  # noqa: E402
from torch_mpsx.launcher import redirect  # noqa: E402

launcher.resume()

__all__ = ["redirect"]
__version__ = "0.1.0"
