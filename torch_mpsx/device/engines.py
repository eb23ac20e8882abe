"""Which engine the process runs on."""

import functools
import os

from torch_mpsx import _C


@functools.cache
def engine() -> str:
    """The engine's name. The MPSX_ENGINE variable chooses it, when the package is imported."""
    return os.environ.get("MPSX_ENGINE") or "host"


def start() -> None:
    try:
        _C.start_engine(engine())
    except RuntimeError as error:
        raise RuntimeError(
            f"The mpsx engine '{engine()}' cannot start: {error}. "
            "MPSX_ENGINE=host chooses the engine that runs on the CPU."
        ) from None
